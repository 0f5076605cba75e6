# shellcheck shell=bash
# What the scripts share: finding, and if need be installing, the programs that they use.

say() { printf '%s\n' "$*" >&2; }
fail() { say "error: $*"; exit 1; }
has() { command -v "$1" >/dev/null 2>&1; }

# install_packages WHAT DEBIAN_PACKAGE...
install_packages() {
  local what=$1 sudo=()
  shift
  has apt-get || fail "install $what, then run this again"
  if [ "$(id -u)" != 0 ]; then
    if has sudo && { [ -t 0 ] || sudo -n true 2>/dev/null; }; then
      sudo=(sudo)
    else
      fail "install $what, then run this again. As root: apt-get install $*"
    fi
  fi
  say "Installing $what"
  "${sudo[@]}" apt-get update -qq >&2
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >&2
}

need_compilers() {
  has cargo || PATH="$HOME/.cargo/bin:$PATH"
  has cargo || fail "install Rust 1.95 or later (https://rustup.rs), then run this again"
  has cc || install_packages "a C compiler" build-essential
}

# Prints the folder of a Postgres that is new enough. The server looks in the same places.
postgres_bin() {
  local initdb major
  for initdb in "${PLUGYARD_POSTGRES_BIN:-}/initdb" /usr/lib/postgresql/*/bin/initdb /usr/pgsql-*/bin/initdb \
    /opt/homebrew/opt/postgresql*/bin/initdb /usr/local/opt/postgresql*/bin/initdb "$(command -v initdb)"; do
    [ -x "$initdb" ] || continue
    major=$("$initdb" --version | sed -E 's/[^0-9]*([0-9]+).*/\1/')
    if [ "$major" -ge 15 ]; then
      dirname "$initdb"
      return
    fi
  done
  return 1
}

need_postgres() {
  postgres_bin >/dev/null || install_packages "Postgres 15 or later (on macOS: brew install postgresql@17)" postgresql
  postgres_bin >/dev/null || fail "this system's Postgres is too old; install 15 or later (https://www.postgresql.org/download/)"
}

# need_node_packages FOLDER: exactly those of its lock file, inside the checkout, with their install scripts off.
need_node_packages() {
  { has node && has npm; } || install_packages "Node.js 20 or later, with npm" nodejs npm
  if ! cmp -s "$1/package-lock.json" "$1/node_modules/.installed"; then
    npm ci --prefix "$1" --ignore-scripts --no-audit --no-fund
    cp "$1/package-lock.json" "$1/node_modules/.installed"
  fi
}

# need_conda_program PROGRAM PACKAGE: for what Debian lacks. It goes inside the checkout, and last on the PATH.
need_conda_program() {
  local prefix="$PWD/target/peers/$1"
  PATH="$PATH:$prefix/bin"
  has "$1" && return
  has micromamba || fail "put $1 on the PATH ($2), or install micromamba so that this can fetch it, then run this again"
  say "Installing $2"
  micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$2" >&2
}

# The skills CLI needs 22.20. Only its test uses this copy, so it stays off the PATH.
need_recent_node() {
  local prefix="$PWD/target/peers/node"
  [ -x "$prefix/bin/node" ] && return
  node -e 'const [major, minor] = process.versions.node.split(".").map(Number); process.exit(+(major * 100 + minor < 2220))' && return
  has micromamba || fail "install Node.js 22.20 or later, or micromamba so that this can fetch it, then run this again"
  say "Installing Node.js 22"
  micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge 'nodejs>=22.20,<23' >&2
}

# Those of tests/python/requirements.txt, in an environment inside the checkout.
need_python_programs() {
  local environment="$PWD/target/peers/python"
  python3 -c 'import ensurepip' 2>/dev/null || install_packages "Python 3.11 or later, with venv" python3-venv
  if ! cmp -s tests/python/requirements.txt "$environment/.installed"; then
    python3 -m venv --clear "$environment"
    "$environment/bin/pip" install --quiet --disable-pip-version-check --requirement tests/python/requirements.txt
    cp tests/python/requirements.txt "$environment/.installed"
  fi
  PATH="$environment/bin:$PATH"
}

# Ends in the command. The clients call their makers when they can, so they get a network that has only loopback.
on_loopback() {
  local isolate=(unshare --net)
  PLUGYARD_POSTGRES_BIN=$(postgres_bin)
  export PLUGYARD_POSTGRES_BIN
  [ "$(id -u)" = 0 ] || isolate=(unshare --user --map-current-user --keep-caps --net)
  if "${isolate[@]}" ip link set lo up 2>/dev/null; then
    exec "${isolate[@]}" sh -c 'ip link set lo up && exec "$@"' sh "$@"
  fi
  say "This system gives no private network, so the clients run on its own."
  exec "$@"
}
