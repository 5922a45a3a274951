//! Reads and validates a plugin's descriptor.

use std::ffi::{CStr, c_char};
use std::fmt;
use std::sync::Arc;

use crate::data::value::Kinds;
use crate::lang::runtime::ExpectedType;
use crate::sdk::{self, abi};

const MAX_DEFINITIONS: usize = 10_000;

pub(crate) struct Library {
    pub name: String,
    pub version: String,
    /// The SHA-256 of the library file. `None` for a plugin that the embedding program registered.
    pub hash: Option<String>,
    pub settings_schema: Option<String>,
    pub definitions: Vec<Definition>,
    /// Owns the data that a registered plugin's definitions point to. A library file needs no owner, since it
    /// is never unloaded.
    _owner: Option<Box<sdk::Exported>>,
}

pub(crate) struct Definition {
    pub keyword: &'static str,
    pub name: String,
    pub description: String,
    pub gives: Option<ExpectedType>,
    pub(super) raw: abi::Definition,
}

// SAFETY: `outweigh.h` requires definitions to be immutable and usable from any thread.
unsafe impl Send for Definition {}
// SAFETY: as for `Send`.
unsafe impl Sync for Definition {}

impl fmt::Debug for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.version)
    }
}

/// Decodes a type code of the C interface.
pub(super) fn decode_type(code: u32) -> Result<ExpectedType, String> {
    let kinds = match code & !(abi::LIST | abi::OPTIONAL) {
        abi::NUMBER => Kinds::NUMBER,
        abi::INTEGER => Kinds::INT,
        abi::BOOLEAN => Kinds::BOOL,
        abi::TEXT => Kinds::TEXT,
        _ => return Err(format!("{code} is no type")),
    };
    Ok(ExpectedType { kinds, is_list: code & abi::LIST != 0, is_optional: code & abi::OPTIONAL != 0 })
}

/// # Safety
///
/// The pointer must be null or point to a NUL-terminated string.
pub(super) unsafe fn string(pointer: *const c_char) -> Option<String> {
    // SAFETY: the caller guarantees that a non-null pointer is to a NUL-terminated string.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned())
}

impl Library {
    pub fn registered(plugin: sdk::Plugin) -> Result<Arc<Self>, String> {
        let owner = Box::new(plugin.export());
        // SAFETY: the SDK built the descriptor, and `_owner` keeps everything that it points to alive.
        let library = unsafe { Self::read(owner.descriptor(), None) }?;
        Ok(Arc::new(Self { _owner: Some(owner), ..library }))
    }

    /// # Safety
    ///
    /// The pointer must be null, or point to a descriptor that meets the requirements of `outweigh.h` for as
    /// long as the library is used.
    pub unsafe fn read(descriptor: *const abi::Plugin, hash: Option<String>) -> Result<Self, String> {
        if descriptor.is_null() {
            return Err("its `outweigh_plugin` gave nothing".to_owned());
        }
        // SAFETY: every version of the descriptor starts with its version.
        let version = unsafe { descriptor.cast::<u32>().read() };
        if version != abi::ABI {
            return Err(format!(
                "it was built for version {version} of the plugin interface, and this Outweigh has version {}",
                abi::ABI
            ));
        }
        // SAFETY: in this version the size comes next, and the rest is read only if it is all there.
        let plugin = unsafe {
            ((&raw const (*descriptor).size).read() >= size_of::<abi::Plugin>()).then(|| descriptor.read())
        };
        let plugin = plugin.ok_or("its `size` is too small: start it with `OW_PLUGIN_HEAD`")?;
        if plugin.host_size > size_of::<abi::Host>() {
            return Err(
                "it was built for a newer Outweigh, and needs functions that this one lacks".to_owned()
            );
        }
        // SAFETY: the list ends with a null pointer, and nothing past that is read.
        let listed = (0..=MAX_DEFINITIONS)
            .map_while(|at| (!plugin.definitions.is_null()).then(|| unsafe { *plugin.definitions.add(at) }));
        let listed: Vec<_> = listed.take_while(|raw| !raw.is_null()).collect();
        if listed.len() > MAX_DEFINITIONS {
            return Err(format!("it has more than {MAX_DEFINITIONS} definitions"));
        }
        // SAFETY: the caller's guarantee covers each definition.
        let definitions = listed.into_iter().map(|raw| unsafe { Definition::read(raw) });
        // SAFETY: the caller's guarantee covers each string.
        let [name, version, settings_schema] =
            [plugin.name, plugin.version, plugin.settings_schema].map(|it| unsafe { string(it) });
        let (name, definitions) = (name.ok_or("it has no name")?, definitions.collect::<Result<_, _>>()?);
        Ok(Self {
            name,
            version: version.unwrap_or_default(),
            hash,
            settings_schema,
            definitions,
            _owner: None,
        })
    }
}

impl Definition {
    /// # Safety
    ///
    /// The pointer must point to a definition that meets the requirements of `outweigh.h`.
    unsafe fn read(pointer: *const abi::Definition) -> Result<Self, String> {
        // SAFETY: a definition starts with its size, and the rest is read only if that size covers it. If the
        // struct grows, this must also accept the first version's size, and zero the new fields.
        let raw = unsafe {
            (pointer.cast::<usize>().read() >= size_of::<abi::Definition>()).then(|| pointer.read())
        };
        let raw = raw.ok_or("a definition's `size` is too small: set it to `sizeof(ow_definition)`")?;
        // SAFETY: the caller's guarantee covers both strings.
        let [name, description] =
            [raw.name, raw.description].map(|it| unsafe { string(it) }.unwrap_or_default());
        if !name.starts_with(|it: char| it.is_ascii_alphabetic())
            || name.contains(|it: char| !it.is_ascii_alphanumeric() && it != '_')
        {
            return Err(format!("`{name}` can't be a definition's name: use letters, digits and `_`"));
        }
        let (keyword, gives) = match raw.role {
            abi::SCORER => ("scorer", Some(abi::NUMBER)),
            abi::REWARD => ("reward", Some(abi::NUMBER)),
            abi::FUNCTION => ("fn", Some(raw.gives)),
            abi::RULE => ("rule", None),
            abi::ACTION => ("action", None),
            other => return Err(format!("`{name}` has the role {other}, which this Outweigh doesn't know")),
        };
        let gives =
            gives.map(decode_type).transpose().map_err(|cause| format!("in what `{name}` gives, {cause}"))?;
        raw.run.ok_or_else(|| format!("`{name}` has no `run`"))?;
        Ok(Self { keyword, name, description, gives, raw })
    }

    /// Whether the definition is a rule or an action, which has effects and returns no value.
    pub fn acts(&self) -> bool {
        self.gives.is_none()
    }

    pub fn vetoes(&self) -> bool {
        self.raw.role == abi::RULE && self.raw.flags & abi::VETOES != 0
    }
}
