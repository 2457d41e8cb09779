# Shared by .ci/run and the suites. Source it from the repository's root.
set -euo pipefail

TOOLS="${LOOPWRIGHT_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/loopwright}"
NODE24="$TOOLS/node24"

# conda_install PREFIX PROGRAM PACKAGE: installs a conda-forge package, unless PREFIX already has its program.
conda_install() {
  [ -x "$1/bin/$2" ] || micromamba create --yes --quiet --prefix "$1" --channel conda-forge "$3"
}

# apt_install PACKAGE...: installs the Debian packages that are missing.
apt_install() {
  dpkg --status "$@" >/dev/null 2>&1 && return
  local as_root=()
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  "${as_root[@]}" apt-get update --quiet
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet "$@"
}

# on_node24 COMMAND...: runs a command with Node 24 first on the PATH.
on_node24() {
  conda_install "$NODE24" node 'nodejs>=24.16,<25'
  PATH="$NODE24/bin:$PATH" npm_config_nodedir="$NODE24" "$@"
}

# need_data ADVICE FILE...: fails, and gives the advice, unless each file exists.
need_data() {
  local file
  for file in "${@:2}"; do
    [ -f "$file" ] && continue
    echo "Nothing was measured: there is no $file. $1" >&2
    exit 1
  done
}
