#!/usr/bin/env bash
# `make install`: copies the module, the tool, the config snippet and deploy/ to $DESTDIR$PREFIX.
source "$(dirname "$0")/../lib/common.sh"

[[ ${PREFIX:-} == /* ]] || die "PREFIX must be an absolute path, not $(printf %q "$PREFIX")."
for built in "$HOLDFAST_MODULE" "$HOLDFAST_TOOL"; do
    [[ -f $built ]] || die "$built is missing. Run make build first."
done

prefix=${PREFIX%/}
to=${DESTDIR:-}$prefix
module=lib/holdfast/libholdfast.so
snippet=share/holdfast/holdfast.conf

umask 022
mkdir -p "$to"/{bin,lib/holdfast,share/holdfast,share/doc/holdfast} ||
    die "Run make build, then sudo make install; or choose a PREFIX of your own."

# Redis loads only an executable file. `install` replaces it, so a running server keeps the old one.
install -m 755 "$HOLDFAST_MODULE" "$to/$module"
install -m 755 "$HOLDFAST_TOOL" "$to/bin/holdfast"
install -m 644 "$root/LICENSE" "$to/share/doc/holdfast/copyright"
install -m 644 "$root/redis.conf" "$to/share/doc/holdfast/redis.conf"
# Through `install` too, so that the modes do not depend on the checkout's.
(cd "$root" && find deploy -type f ! -name '*.pyc') | while IFS= read -r file; do
    mode=644
    [[ ! -x $root/$file ]] || mode=755
    mkdir -p "$(dirname "$to/share/holdfast/$file")"
    install -m "$mode" "$root/$file" "$to/share/holdfast/$file"
done

template=$(<"$scripts/packaging/holdfast.conf")
quoted_module=$(printf %s "$prefix/$module" | sed 's/["\\]/\\&/g')
printf '%s\n' "${template%@MODULE@*}$quoted_module${template#*@MODULE@}" >"$to/$snippet"

[[ ${DESTDIR:-} ]] || echo "Installed. To load the module, append $prefix/$snippet to your redis.conf."
