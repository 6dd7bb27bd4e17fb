# The everyday recipes. All use the release profile, so dependencies are built once.

# Run the built-in library.
demo:
    cargo run --release -- run

test:
    cargo test --release

# Needs the servers that scripts/install-servers fetches.
test-cluster:
    PATH="$(scripts/install-servers):$PATH" cargo test --release --package gauntlet-cluster-tests

lint:
    cargo fmt --check
    cargo clippy --release --workspace --all-targets --features gauntlet/temporal -- -D warnings
    cd viewer/page && npm ci --silent && npm run check

# Print speeds, each beside its yardstick from the same run. A name runs that benchmark alone.
bench *name:
    cargo bench --bench speed -- {{name}}

# Rewrite the page of tools and builtins, and Python's type stubs, from their declarations.
reference:
    cargo run --release -- tools --markdown > docs/reference.md
    cargo run --release -- tools --json | python3 python/tools/write_stubs.py > python/gauntlet/_tool_methods.pyi

# Compile Gauntlet's own contracts into the .hex files beside their source.
contracts:
    GAUNTLET_WRITE_CONTRACTS=1 cargo test --release --test protocols own_code

# Record the replies in examples/recorded afresh, from a server that speaks both APIs.
eval url="http://127.0.0.1:8080":
    rm -rf examples/recorded/llm-cache
    cargo run --release -- run examples/recorded -s --no-cache --set agents.trader.llm.base_url={{url}}

# Pack the binary, with all that it needs to run, into target/dist.
dist:
    cargo build --release --package gauntlet --features temporal
    scripts/dist target/release/gauntlet target/dist

# Build a wheel of the Python package, with the binary inside it, into target/dist.
wheel:
    cargo build --release --package gauntlet
    scripts/wheel target/release/gauntlet target/dist

# Start a Temporal development server and two workers on loopback.
cluster port="7233":
    cargo build --release --package gauntlet --features temporal
    scripts/cluster target/release/gauntlet {{port}}
