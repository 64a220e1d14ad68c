# Takes a volume and mongod's directory in it. Fails if that has no data and another directory has, or if the data is another user's.
cd "$1"
if [ -e "./$2/WiredTiger" ]; then
  # WiredTiger opens its tables in a way that only their owner may, whatever fsGroup allows.
  owner=$(stat -c %u "./$2/WiredTiger.wt" 2>/dev/null || id -u)
  if [ "$owner" = "$(id -u)" ] || [ "$(id -u)" = 0 ]; then exit 0; fi
  echo "The data belongs to user $owner, and mongod would run as $(id -u), which cannot open it. Set podSecurityContext.runAsUser to $owner, or chown the files, and delete this pod."
  exit 1
fi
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
