# Sourced by the other scripts. They keep their Python environment in .venv, and install into it
# only when pyproject.toml has changed since they last did.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

# install NAME PIP-ARGUMENT...
install() {
  local stamp=$venv/installed-$1.toml
  shift
  cmp -s "$root/pyproject.toml" "$stamp" && return
  echo "Installing into $venv: $*" >&2
  [ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check "$@" >&2
  "$venv/bin/python" -m compileall -q "$root/fp4sub" >&2
  cp "$root/pyproject.toml" "$stamp"
}
