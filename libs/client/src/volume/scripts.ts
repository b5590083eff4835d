// What runs in the pod, in POSIX shell with BusyBox's or GNU's commands. Each script gets the volume's mount point as $1
// and a path under it as $2. Paths are only ever arguments, and are given to commands after "./", never as flags.

const FUNCTIONS = `
fail() { printf '%s\\n' "$*" >&2; exit 1; }
must_be_inside() { case $1/ in "$root"/*) ;; *) fail "/$path: Leads out of the volume" ;; esac; }

# Goes to the directory $1 of the volume a step at a time, so that no link is followed out of it. With $2, makes it.
enter() {
  rest=$1/
  while [ -n "$rest" ]; do
    step=./\${rest%%/*} rest=\${rest#*/}
    if [ ! -e "$step" ] && [ ! -L "$step" ] && [ -n "$2" ]; then mkdir -p "$step" || exit; fi
    [ -e "$step" ] || fail "/$path: No such file or directory"
    [ -d "$step" ] || fail "/$path: Not a directory"
    cd -P "$step" 2>/dev/null || fail "/$path: Permission denied"
    must_be_inside "$PWD"
  done
}

# Goes to $path if it is a directory, and otherwise to the one that holds it. Sets $item to "." or "./NAME".
locate() {
  if [ -d "./$path" ]; then enter "$path"; item=.; return; fi
  parent=./$path
  enter "\${parent%/*}" "$1"
  item=./\${path##*/}
}

must_be_readable() {
  [ -e "$item" ] || fail "/$path: No such file or directory"
  must_be_inside "$(readlink -f "$item")"
  [ -r "$item" ] || fail "/$path: Permission denied"
}

# Runs a command on batches of the files to be downloaded. A file system's lost+found is root's, and is left out.
on_files() {
  if [ "$item" != . ]; then "$@" "$item"
  elif [ -z "$path" ]; then find . -path ./lost+found -prune -o -type f -exec "$@" {} +
  else find . -type f -exec "$@" {} +
  fi
}

cd -P "$1" || exit
root=$PWD path=$2
`;

/** Prints "bare" for a volume that this user cannot write to and that holds nothing, as a new disk does. */
export const PROBE = `${FUNCTIONS}
for tool in tar sha1sum find stat readlink mkdir mv rm ls cat sleep; do
  command -v $tool >/dev/null || fail "it has no $tool"
done
if [ ! -w . ] && names=$(ls -A 2>/dev/null); then case $names in '' | lost+found) printf bare ;; esac; fi
`;

/** No name holds a slash, so one ends each record. */
export const LIST = `${FUNCTIONS}
locate
format='%f %s %Y %u %g %n/'
[ -e "$item" ] || [ -L "$item" ] || fail "/$path: No such file or directory"
if [ "$item" = . ]; then find . -mindepth 1 -maxdepth 1 -exec stat -c "$format" {} +; else stat -c "$format" "$item"; fi
`;

/** Not every BusyBox has tar's --exclude, so the volume's root is sent as what is in it, in any number of archives. */
export const ARCHIVE = `${FUNCTIONS}
locate; must_be_readable
case $(tar --version 2>/dev/null) in *GNU*) literal=--no-unquote ;; *) literal= ;; esac
if [ "$item" != . ]; then
  [ -f "$item" ] || fail "/$path is neither a file nor a directory"
  tar $literal -chf - "$item"
elif [ -z "$path" ]; then find . -mindepth 1 -maxdepth 1 ! -name lost+found -exec tar $literal -cf - {} +
else tar -cf - .
fi
`;

export const CHECKSUMS = `${FUNCTIONS}
locate; must_be_readable
[ "$item" = . ] || [ -f "$item" ] || fail "/$path is neither a file nor a directory"
on_files sha1sum
`;

export const SIZES = `${FUNCTIONS}
locate; must_be_readable
on_files stat -L -c %s
`;

/**
 * Reads the archive that `packUpload` makes into the staging directory $4, checks the files as they lie on the volume,
 * and only then renames them into place. $3 is the name that they take if $2 is a directory.
 */
export const RECEIVE = `${FUNCTIONS}
# Merges the directory or file $2 into $3. It is run first with "check", so that a clash leaves everything as it was.
merge() {
  if [ -d "$2" ] && [ ! -L "$2" ]; then
    if [ -d "$3" ] && [ ! -L "$3" ]; then
      for each in "$2"/* "$2"/.[!.]* "$2"/..?*; do
        if [ -e "$each" ] || [ -L "$each" ]; then merge "$1" "$each" "$3/\${each##*/}"; fi
      done
      return
    fi
    if [ -e "$3" ] || [ -L "$3" ]; then fail "$3: Not a directory"; fi
  elif [ -d "$3" ] && [ ! -L "$3" ]; then fail "$3: Is a directory"
  fi
  if [ "$1" = check ]; then [ -w "\${3%/*}" ] || fail "$3: Permission denied"; return; fi
  # Given a link to a directory, mv would move into it.
  if [ -d "$3" ]; then rm -f "$3" || exit; fi
  mv -f "$2" "$3" || exit
}

case $path in */) path=$path$3 ;; *) if [ -d "./$path" ]; then path=\${path:+$path/}$3; fi ;; esac
locate make
staging=./$4
trap 'trap "" HUP INT TERM; rm -rf "$staging"' EXIT
trap 'exit 1' HUP INT TERM PIPE
mkdir "$staging" || exit
tar -xof - -C "$staging" || exit
[ -f "$staging/end" ] || fail 'tar: short read'
(cd "$staging" && sha1sum -c sums >/dev/null) || fail 'sha1sum: FAILED'
merge check "$staging/copy" "$item"
merge move "$staging/copy" "$item"
`;
