"""What is not indexed, whatever `.gitignore` says."""

import re

_SKIPPED_FOLDERS = re.compile(
    r"\.(?:git|hg|svn|jj|venv|tox|nox|eggs|next|nuxt|svelte-kit|turbo|yarn|pnpm-store|gradle|terraform|idea|"
    r"dart_tool|stack-work|ssh|aws|gnupg|kube|(?:\w+[-_])?cache)|node_modules|bower_components|site-packages|"
    r"__pycache__|DerivedData|dist-newstyle|htmlcov|zig-(?:out|cache)|cmake-build-.*|.*\.(?:egg|dist)-info"
)
# Tools write to folders of these names, and people keep source in them too. Only git can tell which it is.
SKIPPED_UNLESS_TRACKED = frozenset(
    {"vendor", "third_party", "Pods", "venv", "build", "_build", ".build", "dist", "out", "target", "obj"}
)
# Marker files that identify a folder as an environment or a cache, whatever its name.
GENERATED_FOLDER_MARKS = frozenset({"pyvenv.cfg", "CACHEDIR.TAG", "CMakeCache.txt", "conda-meta"})
_SECRET_FILES = re.compile(
    r"(?is)\.env(?:rc|[._-].*)?|.*\.(?:env|pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|gpg|asc|tfvars|tfstate)"
    r"|id_(?:rsa|dsa|ecdsa|ed25519)(?:[_-]\w+)?(?:\.pub)?|[._](?:netrc|npmrc|pypirc|pgpass|htpasswd|git-credentials)"
    r"|credentials|auth\.json|\.?(?:credentials|secrets?|service[-_]?account.*)\.(?:json|ya?ml|toml|ini|txt)"
)
_NOISE_FILES = re.compile(
    r"(?is).*[.-]min\.\w+|.*\.bundle\.js|.*[.-]lock\.(?:json|ya?ml)|go\.sum|\.git|\.DS_Store"
    r"|.*\.(?:lock|map|svg|png|jpe?g|gif|webp|ico|pdf|zip|gz|xz|bz2|tar|whl|jar|class|pyc|[ao]|so|dll|dylib|exe|wasm|"
    r"woff2?|ttf|otf|eot|mp[34]|mov|wav|db|sqlite3?|onnx|bin|parquet|crt|der|swp)"
)
_MINIFIED_LINE_CHARS = 300


def is_skipped_folder(name: str) -> bool:
    return _SKIPPED_FOLDERS.fullmatch(name) is not None


def is_secret_file(name: str) -> bool:
    return _SECRET_FILES.fullmatch(name) is not None


def is_skipped_file(name: str) -> bool:
    return is_secret_file(name) or _NOISE_FILES.fullmatch(name) is not None


def is_minified(text: str) -> bool:
    """Long lines with few spaces. Prose that is not wrapped has long lines too, but many spaces or no ASCII."""
    has_long_lines = len(text) > 1000 and len(text) / (text.count("\n") + 1) > _MINIFIED_LINE_CHARS
    return has_long_lines and text.count(" ") < len(text) / 10 and len(text.encode()) < 1.5 * len(text)
