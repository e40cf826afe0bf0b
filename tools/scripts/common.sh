# shellcheck shell=bash
# Sourced by every script: the checkout's root, the cache folder and a few helpers.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
export WEFT_TOOLS_CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/weft

# ccache then hashes paths relative to the checkout, so that clones share their objects.
export CCACHE_BASEDIR=$root

script=$(realpath --relative-to="$root" "$0")

say() { printf '%s: %s\n' "$script" "$*" >&2; }

die() {
  say "$@"
  exit 1
}

# Prints the comment that opens the running script and exits, if an argument asks for help.
answer_help() {
  local argument
  for argument in "$@"; do
    if [[ $argument == --help || $argument == -h ]]; then
      sed -n '1d; /^#/!q; s/^# \?//p' "$0"
      exit 0
    fi
  done
}

# ensure_environment FOLDER REQUIREMENTS CREATE...
# Leaves FOLDER as a Python environment that holds REQUIREMENTS; `CREATE... FOLDER` makes an empty
# one. The stamp is written last, so an interrupted or outdated install starts again.
ensure_environment() (
  local folder=$1 requirements=$2 recipe
  shift 2
  recipe=$(echo "$*" && cat "$requirements")
  mkdir -p "${folder%/*}"
  exec 9>"$folder.lock"
  flock 9
  if [[ -x $folder/bin/python && -f $folder/stamp && $(<"$folder/stamp") == "$recipe" ]]; then
    return
  fi
  say "installing ${requirements#"$root"/} into $folder"
  rm -rf "$folder"
  "$@" "$folder" >&2
  PIP_ROOT_USER_ACTION=ignore "$folder/bin/python" -m pip install --quiet -r "$requirements" >&2
  echo "$recipe" >"$folder/stamp"
)

# ensure_pytorch NAME REQUIREMENTS [CONDA_PACKAGE...]
# Sets $environment to a Python environment in the cache that holds PyTorch and REQUIREMENTS.
ensure_pytorch() {
  local create
  if command -v micromamba >/dev/null; then
    environment=$WEFT_TOOLS_CACHE/$1-conda
    create=(micromamba create --quiet --yes --override-channels --channel conda-forge
      python=3.13 pip pytorch-cpu "${@:3}" --prefix)
  else
    say "micromamba is not on PATH, so PyTorch is PyPI's build, which takes several GB"
    environment=$WEFT_TOOLS_CACHE/$1-pypi
    create=(python3 -m venv)
  fi
  ensure_environment "$environment" "$2" "${create[@]}"
}

# Sets $exporters to an environment with the libraries of tests/models/requirements.txt.
ensure_exporters() {
  ensure_pytorch exporters "$root/tests/models/requirements.txt" torchvision
  exporters=$environment
}

# Sets $environment to one with the libraries of tests/language_models/requirements.txt.
ensure_language_models() {
  "$root/tools/setup" bench
  CMAKE_ARGS=-DCMAKE_PROJECT_INCLUDE=$root/tests/language_models/llama_cpp.cmake \
    ensure_pytorch language-models "$root/tests/language_models/requirements.txt"
}
