#!/usr/bin/env bash
# Generates the data, builds the workers, and runs compare.py with these arguments.
set -euo pipefail
cd "$(dirname "$0")"

python3 make_data.py

# Starting from the project's lock file gives Outweigh the versions that it ships with.
[ -f Cargo.lock ] || cp ../../Cargo.lock .
cargo build --release --features outweigh
mkdir -p bin
cp "${CARGO_TARGET_DIR:-target}"/release/worker-{outweigh,rust} bin/

python3 compare.py "$@"
