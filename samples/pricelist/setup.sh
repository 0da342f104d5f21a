#!/bin/sh
# Makes the walk-through's git repository in a new folder: ten commits, tagged v1 to v10, and a copy
# of their benchmark results. Names and dates are fixed, so the commits have the same hashes everywhere.
set -eu
target=${1:?usage: setup.sh NEW_FOLDER}
sample=$(cd "$(dirname "$0")" && pwd)

mkdir "$target"
cd "$target"
cp -R "$sample/go.mod" "$sample"/*.go "$sample/results" .

export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
export GIT_AUTHOR_NAME='perftrail sample' GIT_AUTHOR_EMAIL=sample@example.com
export GIT_COMMITTER_NAME="$GIT_AUTHOR_NAME" GIT_COMMITTER_EMAIL="$GIT_AUTHOR_EMAIL"

git init --quiet --object-format sha1 --initial-branch main
printf '%s\n' /results /.perftrail /bench '*.test' >.gitignore
git add .
GIT_AUTHOR_DATE=2026-01-05T12:00:00Z GIT_COMMITTER_DATE=2026-01-05T12:00:00Z \
  git commit --quiet --message 'Import and search a price list'
git tag v1

for patch in "$sample"/commits/*.patch; do
  git am --quiet --committer-date-is-author-date "$patch"
  git tag "v$(git rev-list --count HEAD)"
done
