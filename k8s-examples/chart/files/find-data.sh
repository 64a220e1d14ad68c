# Takes a volume and mongod's directory in it. Fails if that has no data and another directory has.
cd "$1"
if [ -e "./$2/WiredTiger" ]; then exit 0; fi
unread=0
# Not every image of MongoDB has find.
search() {
  if [ ! -r "$1" ] || [ ! -x "$1" ]; then
    unread=$1
  elif [ -e "$1/WiredTiger" ]; then
    value=${1#.}
    echo "This volume holds MongoDB's data in another directory, so mongod would start empty. Set storage.subPath to \"${value#/}\", and delete this pod."
    exit 1
  else
    for each in "$1"/* "$1"/.[!.]*; do
      case ${each##*/} in lost+found | .snapshot | .zfs) continue ;; esac
      if [ -d "$each" ] && [ ! -L "$each" ]; then search "$each"; fi
    done
  fi
}
search .
if [ "$unread" != 0 ]; then
  echo "The directory $unread of this volume cannot be read, and may hold MongoDB's data. Set podSecurityContext.runAsUser to its owner, or storage.ignoreOtherData to true, and delete this pod."
  exit 1
fi
