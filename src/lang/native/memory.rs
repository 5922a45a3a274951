//! Native code's reads and writes of values: in the state, in slots, in tables and in heaps.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F64, I8, I16, I32, I32X4, I64, I64X2};
use cranelift_codegen::ir::{Endianness, InstBuilder, MemFlagsData, Value as Ssa};

use super::context::{Addresses, Context};
use super::translate::{Operand, Region, Tagged, Translator, VALUE_SIZE, machine_type};
use crate::data::value::{Space, Tag, Tags, Value};
use crate::lang::bytecode::{Anchor, Bounds, Place, Reg, Repr};

/// The offsets of the parts of [`Value::parts`] after the tag.
const SMALL: i32 = 4;
const LARGE: i32 = 8;

static MISSING: Value = Value::Missing;

/// An address, and a constant offset from it.
type Cell = (Ssa, i32);

impl Translator<'_> {
    pub fn load(&mut self, place: Place, repr: Repr) -> Operand {
        if let Place::Register(from) = place {
            let value = self.tagged(from);
            return self.untag(value, repr);
        }
        let (cell @ (address, offset), region) = self.cell(match place {
            // A missing item would fault anyway, and a branch is cheaper than selecting its address.
            Place::Item { collection, index, bounds: Bounds::Missing } if repr != Repr::Any => {
                Place::Item { collection, index, bounds: Bounds::Fault }
            }
            _ => place,
        });
        let (flags, tag) = (self.flags(region), repr.placeholder().tag());
        let is_known =
            |table: u32| self.function.tables[table as usize].entries.iter().all(|it| it.tag() == tag);
        match place {
            _ if repr == Repr::Any => return Operand::Tagged(self.load_tagged(cell, region)),
            Place::Column { table, .. } | Place::Table { table, .. } if is_known(table) => {}
            _ => {
                let found = self.builder.ins().load(I32, flags, address, offset);
                self.require_tag(found, tag.into());
            }
        }
        let offset = offset + if repr == Repr::Bool { SMALL } else { LARGE };
        Operand::Plain(repr, self.builder.ins().load(machine_type(repr), flags, address, offset))
    }

    fn untag(&mut self, value: Tagged, repr: Repr) -> Operand {
        if repr != Repr::Any {
            self.require_tag(value.tag, repr.placeholder().tag().into());
        }
        match repr {
            Repr::Bool => Operand::Plain(repr, self.builder.ins().ireduce(I8, value.small)),
            Repr::Int => Operand::Plain(repr, value.large),
            Repr::Float => Operand::Plain(repr, self.cast(F64, value.large)),
            Repr::Any => Operand::Tagged(value),
        }
    }

    pub fn load_tagged(&mut self, (address, offset): Cell, region: Region) -> Tagged {
        let flags = self.flags(region);
        let mut part = |ty, at: i32| self.builder.ins().load(ty, flags, address, offset + at);
        Tagged { tag: part(I32, 0), small: part(I32, SMALL), large: part(I64, LARGE) }
    }

    pub fn store_value(&mut self, from: Reg, (address, offset): Cell, region: Region) {
        let (flags, Tagged { tag, small, large }) = (self.flags(region), self.tagged(from));
        let parts = match self.operand(from) {
            Operand::Plain(Repr::Bool, _) => vec![(tag, 0), (small, SMALL)],
            Operand::Plain(_, number) => vec![(tag, 0), (number, LARGE)],
            Operand::Tagged(_) => vec![(tag, 0), (small, SMALL), (large, LARGE)],
        };
        for (part, at) in parts {
            self.builder.ins().store(flags, part, address, offset + at);
        }
    }

    /// Rust copies a value in one load, which would stall if it had to wait for three separate stores.
    pub fn store_whole(&mut self, from: Reg, (address, offset): Cell, region: Region) {
        let (flags, Tagged { tag, small, large }) = (self.flags(region), self.tagged(from));
        let head = self.builder.ins().scalar_to_vector(I32X4, tag);
        let head = self.builder.ins().insertlane(head, small, 1);
        let head =
            self.builder.ins().bitcast(I64X2, MemFlagsData::new().with_endianness(Endianness::Little), head);
        let whole = self.builder.ins().insertlane(head, large, 1);
        let unaligned = MemFlagsData::new().with_notrap().with_alias_region(flags.alias_region());
        self.builder.ins().store(unaligned, whole, address, offset);
    }

    pub fn write(&mut self, place: Place, from: Reg) {
        let (cell, region) = self.cell(place);
        self.store_whole(from, cell, region);
    }

    pub fn record(&mut self, record: Reg, fields: u32) -> Operand {
        let record = self.tagged(record);
        self.require_tag(record.tag, Tag::Map.into());
        let len = self.len(record);
        let is_short = self.builder.ins().icmp_imm_u(IntCC::UnsignedLessThan, len, i64::from(fields));
        self.fail_if(is_short);
        Operand::Tagged(record)
    }

    pub fn put(&mut self, array: Reg, index: Reg, item: Reg) {
        let (array, flags) = (self.tagged(array), self.flags(Region::Inputs));
        let arena = offset_of!(Context, heaps) + Space::ARENA.index() * size_of::<Addresses>();
        let cells = self.builder.ins().load(I64, flags, self.context, arena as i32);
        let first = self.start_within(cells, array, VALUE_SIZE);
        let cell = self.element(first, index, VALUE_SIZE);
        self.store_value(item, cell, Region::Cells);
    }

    fn cell(&mut self, place: Place) -> (Cell, Region) {
        let at = |position: u32| position as i32 * VALUE_SIZE as i32;
        match place {
            Place::State(position) => {
                self.needs.state = self.needs.state.max(position as usize + 1);
                ((self.field(offset_of!(Context, state)), at(position)), Region::Inputs)
            }
            Place::Slot(slot) => {
                self.needs.slots = self.needs.slots.max(slot as usize + 1);
                ((self.field(offset_of!(Context, slots)), at(slot)), Region::Slots)
            }
            Place::Feature { row, option } => {
                let (features, option) = (self.field(offset_of!(Context, features)), self.plain(option));
                let stride = self.field(offset_of!(Context, features_per_option));
                let first = self.builder.ins().imul(option, stride);
                ((self.scaled_add(features, first, VALUE_SIZE), at(row)), Region::Slots)
            }
            Place::Column { table, option } => {
                let entries = self.address(self.function.tables[table as usize].entries.as_ptr());
                (self.element(entries, option, VALUE_SIZE), Region::Inputs)
            }
            Place::Table { table, key } => {
                let (table, key) = (&self.function.tables[table as usize], self.plain(key));
                let (entries, last) =
                    (self.address(table.entries.as_ptr()), self.int(table.entries.len() as i64 - 1));
                let index = self.builder.ins().iadd_imm_s(key, -table.first);
                let index = self.builder.ins().umin(index, last);
                ((self.scaled_add(entries, index, VALUE_SIZE), 0), Region::Inputs)
            }
            Place::Item { collection, index, bounds } => {
                (self.item(collection, index, bounds), Region::Cells)
            }
            Place::Register(from) => ((self.pass(&[from]), 0), Region::Arguments),
        }
    }

    fn item(&mut self, collection: Reg, index: Reg, bounds: Bounds) -> Cell {
        let (collection, position) = (self.tagged(collection), self.plain(index));
        let (is_collection, len) = (self.has_tag(collection.tag, Tags::COLLECTION), self.len(collection));
        let is_within = self.builder.ins().icmp(IntCC::UnsignedLessThan, position, len);
        if bounds == Bounds::Fault {
            self.require(is_collection);
            self.require(is_within);
        }
        let first = self.start(collection, offset_of!(Addresses, cells), VALUE_SIZE);
        let (address, offset) = self.element(first, index, VALUE_SIZE);
        if bounds != Bounds::Missing {
            return (address, offset);
        }
        let (exists, missing) =
            (self.builder.ins().band(is_collection, is_within), self.address(&raw const MISSING));
        let address = self.builder.ins().iadd_imm_s(address, i64::from(offset));
        (self.builder.ins().select(exists, address, missing), 0)
    }

    /// The address of a slice's first cell or byte. For a value that isn't a slice it is meaningless, but safe to compute.
    fn start(&mut self, slice: Tagged, part: usize, size: i64) -> Ssa {
        self.needs.heaps = true;
        let space = self.builder.ins().ireduce(I8, slice.small);
        let space = self.builder.ins().uextend(I64, space);
        let (heap, flags) =
            (self.scaled_add(self.context, space, size_of::<Addresses>() as i64), self.flags(Region::Inputs));
        let base = self.builder.ins().load(I64, flags, heap, (offset_of!(Context, heaps) + part) as i32);
        self.start_within(base, slice, size)
    }

    fn start_within(&mut self, base: Ssa, slice: Tagged, size: i64) -> Ssa {
        let start = self.builder.ins().ireduce(I32, slice.large);
        let start = self.builder.ins().uextend(I64, start);
        self.scaled_add(base, start, size)
    }

    pub fn len(&mut self, slice: Tagged) -> Ssa {
        self.builder.ins().ushr_imm_u(slice.large, 32)
    }

    /// The cell of the element whose index is in a register.
    pub fn element(&mut self, first: Ssa, index: Reg, size: i64) -> Cell {
        if let Some(Value::Int(index @ 0..0x10_0000)) = self.as_constant(index) {
            return (first, (index * size) as i32);
        }
        let index = self.plain(index);
        (self.scaled_add(first, index, size), 0)
    }

    /// `size` is a power of two.
    fn scaled_add(&mut self, base: Ssa, index: Ssa, size: i64) -> Ssa {
        let offset = self.builder.ins().ishl_imm_u(index, i64::from(size.ilog2()));
        self.builder.ins().iadd(base, offset)
    }

    pub fn has_tag(&mut self, tag: Ssa, Tags(first, last): Tags) -> Ssa {
        if first == last {
            return self.builder.ins().icmp_imm_u(IntCC::Equal, tag, first as i64);
        }
        let above_first = self.builder.ins().iadd_imm_s(tag, -(first as i64));
        self.builder.ins().icmp_imm_u(IntCC::UnsignedLessThanOrEqual, above_first, last as i64 - first as i64)
    }

    pub fn require_tag(&mut self, tag: Ssa, tags: Tags) {
        let holds = self.has_tag(tag, tags);
        self.require(holds);
    }

    /// Compares bytes in a few overlapping loads. To need no branch, it reads the literal itself if the text is too short.
    pub fn has_text(&mut self, text: Reg, literal: u32, anchor: Anchor) -> Ssa {
        let (text, (symbol, literal)) = (self.tagged(text), &self.function.literals[literal as usize]);
        let (bytes, len) = (literal.as_bytes(), self.len(text));
        let relation = if anchor == Anchor::Whole { IntCC::Equal } else { IntCC::UnsignedGreaterThanOrEqual };
        let (is_text, fits) = (
            self.has_tag(text.tag, Tag::Text.into()),
            self.builder.ins().icmp_imm_u(relation, len, bytes.len() as i64),
        );
        let mut matches = self.builder.ins().band(is_text, fits);
        let (mut start, own) =
            (self.start(text, offset_of!(Addresses, text), 1), self.address(bytes.as_ptr()));
        if anchor == Anchor::End {
            let end = self.builder.ins().iadd(start, len);
            start = self.builder.ins().iadd_imm_s(end, -(bytes.len() as i64));
        }
        let start = self.builder.ins().select(matches, start, own);
        if let Some(ty) = [I64, I32, I16, I8].into_iter().find(|ty| ty.bytes() as usize <= bytes.len()) {
            let width = ty.bytes() as usize;
            for at in (0..bytes.len()).step_by(width).map(|at| at.min(bytes.len() - width)) {
                let wanted = bytes[at..at + width].iter().rfold(0, |bits, byte| bits << 8 | i64::from(*byte));
                let found = self.builder.ins().load(ty, MemFlagsData::new().with_notrap(), start, at as i32);
                let is_equal = self.builder.ins().icmp_imm_u(IntCC::Equal, found, wanted);
                matches = self.builder.ins().band(matches, is_equal);
            }
        }
        if anchor != Anchor::Whole {
            return matches;
        }
        let is_symbol = self.has_tag(text.tag, Tag::Symbol.into());
        let is_same = self.builder.ins().icmp_imm_u(IntCC::Equal, text.small, symbol.index() as i64);
        let is_same_symbol = self.builder.ins().band(is_symbol, is_same);
        self.builder.ins().bor(matches, is_same_symbol)
    }
}
