# shellcheck shell=bash
# Shared by the scripts in this directory. Sourcing it changes to the repository root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Lets one compiler cache serve any checkout.
export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1

# Installs the missing packages of the named lists in scripts/packages/.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "apt-get was not found, so no packages were installed. environment.yml lists the dependencies." >&2
    return
  fi
  local list package missing=() available=() sudo_prefix=()
  for list in "$@"; do
    for package in $(<"scripts/packages/$list.txt"); do
      [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo_prefix=(sudo)
  "${sudo_prefix[@]}" apt-get update -qq
  for package in "${missing[@]}"; do
    # Ubuntu has no chromium package. The tests that need it then skip.
    [[ $package == chromium && -z $(apt-cache madison chromium) ]] || available+=("$package")
  done
  echo "Installing: ${available[*]}"
  "${sudo_prefix[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${available[@]}" >/dev/null
}

# Installs the named lists in requirements/ into $VENV (default .venv), unless they are there already.
install_requirements() {
  local list venv=${VENV:-.venv}
  [[ -x $venv/bin/pip ]] || "${PYTHON:-$(command -v /usr/bin/python3 || command -v python3)}" -m venv "$venv"
  for list in "$@"; do
    cmp -s "requirements/$list.txt" "$venv/$list.installed" && continue
    "$venv/bin/pip" install --quiet --requirement "requirements/$list.txt"
    cp "requirements/$list.txt" "$venv/$list.installed"
  done
}

# build_preset PRESET TARGET [CMAKE OPTIONS]. CMakePresets.json has the presets.
build_preset() {
  cmake --preset "$1" --log-level=WARNING "${@:3}"
  cmake --build --preset "$1" --parallel "$(getconf _NPROCESSORS_ONLN)" --target "$2"
}
