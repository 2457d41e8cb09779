#!/usr/bin/env bash
# The package as a user gets it: from a tarball and from git, in a folder far from this one's node_modules.
source .ci/lib.sh

repo="$PWD"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT

conda_install "$TOOLS/deno" deno 'deno>=2,<3'
npm ci --ignore-scripts --prefix integration/package

npm pack --silent --pack-destination "$scratch" >/dev/null
tarball="$(echo "$scratch"/*.tgz)"
npx publint run --strict "$tarball"
# The package is ESM, which every supported Node can also require().
integration/package/node_modules/.bin/attw --profile esm-only --format table-flipped "$tarball"

mapfile -t peers < <(node --print 'Object.entries(require("./package.json").peerDependencies).map((peer) => peer.join("@")).join("\n")')
subpaths="$(node --print 'Object.keys(require("./package.json").exports).filter((path) => !path.endsWith(".json"))
  .map((path, n) => `export * as entry${n} from "loopwright${path.slice(1)}";`).join("\n")')"

# try_install NAME SPEC: installs the package from SPEC into a new project, and uses it there.
try_install() (
  echo "-- from $1"
  cp -r "$repo/integration/package/consumer" "$scratch/$1"
  cd "$scratch/$1"
  npm install --engine-strict "$2"
  node agent.js
  node require.cjs
  node command.js
  DENO_NO_UPDATE_CHECK=1 "$TOOLS/deno/bin/deno" run --no-remote --no-prompt agent.js

  on_node24 npm install --ignore-scripts "${peers[@]}" valibot@1 @valibot/to-json-schema@1 typescript@5.9 @types/node@20 @types/pg@8
  on_node24 node core-imports.js
  echo "$subpaths" >subpaths.ts
  npx tsc
  node out/typed.js
  on_node24 node out/subpaths.js
  echo "Every subpath compiles and imports"
)

try_install tarball "$tarball"

echo "-- under Jest, in a CommonJS project"
cp -r integration/package/jest "$scratch/jest"
(
  cd "$scratch/jest"
  npm install --ignore-scripts "$tarball"
  npx jest --no-cache
  rm jest.config.js
  NODE_OPTIONS=--experimental-vm-modules on_node24 npx jest --no-cache
)

# This installs the last commit, not the working tree.
try_install git "git+file://$repo#$(git rev-parse HEAD)"
