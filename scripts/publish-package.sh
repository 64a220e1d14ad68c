#!/bin/bash
# scripts/publish-package.sh TARBALL
# The release workflow's step that publishes the npm package, by trusted publishing. It is safe to run again: npm takes each version
# only once, so the script does nothing if npm already has this very tarball.
set -euo pipefail

tarball=$(realpath "$1")
field() { tar -xzOf "$tarball" package/package.json | node -p "JSON.parse(fs.readFileSync(0)).$1"; }
name=$(field name)
version=$(field version)
integrity="sha512-$(openssl dgst -sha512 -binary "$tarball" | openssl base64 -A)"

# `npm view` fails for a version that is not published. If it fails for another reason, `npm publish` reports that reason.
if published=$(npm view "$name@$version" dist.integrity 2>/dev/null) && [ -n "$published" ]; then
  if [ "$published" != "$integrity" ]; then
    echo "npm already has $name@$version, with other contents. Release these files under a new version." >&2
    exit 1
  fi
  echo "npm already has this tarball as $name@$version."
  exit 0
fi

flags=(--access public)
# npm refuses to publish a prerelease under its default tag, "latest".
if [[ $version == *-* ]]; then flags+=(--tag next); fi
npm publish "$tarball" "${flags[@]}" && exit 0

cat >&2 <<END
$name@$version was not published, and so nothing else of this release is. If npm refused the login, do one of these, and then run
the failed jobs again:
- For a package that is not on npm yet, download this run's artifact, log in as an owner of the scope, and run:
    npm publish ./$(basename "$tarball") ${flags[*]}
- For a package that is on npm, make it trust this workflow:
    npm trust github $name --repo $GITHUB_REPOSITORY --file release.yaml --allow-publish
END
exit 1
