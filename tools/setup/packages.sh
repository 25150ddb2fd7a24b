# shellcheck shell=bash
# Sourced: installs the system packages that are missing. CUDA is optional, and never installed from here.

say() { printf '==> %s\n' "$*" >&2; }

fail() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

# Installs those of the Debian packages that are missing. "new|old" names a package that releases name differently.
require_packages() {
    if in_lamina_conda_environment; then
        return
    fi
    if ! command -v apt-get >/dev/null; then
        say "This system has no apt. Lamina needs what these Debian packages hold: ${*//|/ or }"
        [[ -n ${CONDA_PREFIX:-} ]] || fail "get them with: conda env create -f environment.yml && conda activate lamina"
        say "Carrying on in the conda environment $CONDA_PREFIX; environment.yml lists what it should hold."
        return
    fi

    local package missing=() names=()
    for package in "$@"; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    say "Installing with apt: ${missing[*]//|/ or }"
    as_root apt-get update -qq
    for package in "${missing[@]}"; do
        names+=("$(name_in_this_release "$package")")
    done
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${names[@]}"
}

# Many shells activate conda's base environment at login, so an active one does not prove that it holds the libraries.
in_lamina_conda_environment() {
    [[ -n ${CONDA_PREFIX:-} && -d $CONDA_PREFIX/include/eigen3 && -d $CONDA_PREFIX/include/CLI ]]
}

is_installed() {
    local name
    for name in ${1//|/ }; do
        [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$name" 2>/dev/null) =~ (^|[[:space:]])installed ]] && return
    done
    return 1
}

# The first that apt knows, or else the last, for apt to complain about.
name_in_this_release() {
    local name
    for name in ${1//|/ }; do
        [[ -n $(apt-cache show "$name" 2>/dev/null) ]] && break
    done
    echo "$name"
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        fail "apt needs root, and there is no sudo. Run this as root, or use conda: see environment.yml"
    fi
}
