name: CI

on:
  push:
    branches: [main]
    tags: ['v[0-9]+.[0-9]+.[0-9]+']
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-node@v7
        with:
          node-version-file: .node-version
      # The runner's image has Chrome and OpenSSL.
      - name: Install the servers that the tests start
        run: |
          sudo apt-get update
          sudo apt-get install -y --no-install-recommends postgresql pgbouncer redis-server
      - uses: actions/cache@v6
        with:
          path: ~/.cache/n8n-nodes-reliability
          key: n8n-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('scripts/n8n/package-lock.json') }}
      - run: bash .ci/run

  # The build runs development dependencies, so it stays out of the job that may publish.
  pack:
    if: github.ref_type == 'tag'
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-node@v7
        with:
          node-version-file: .node-version
          package-manager-cache: false
      - name: Check package.json against the tag and the repository
        run: |
          if [[ "v$(jq -r .version package.json)" != "$GITHUB_REF_NAME" ]]; then
            echo "::error::The version in package.json is not $GITHUB_REF_NAME"
            exit 1
          fi
          repository="git+$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
          if [[ "$(jq -r .repository.url package.json)" != "$repository" ]]; then
            echo "::error::Provenance needs repository.url in package.json to be $repository"
            exit 1
          fi
      - run: npm ci --ignore-scripts
      - run: npm pack
      - uses: actions/upload-artifact@v7
        with:
          name: tarball
          path: '*.tgz'
          if-no-files-found: error

  publish:
    needs: [test, pack]
    runs-on: ubuntu-latest
    timeout-minutes: 10
    environment: npm
    permissions:
      id-token: write
    steps:
      - uses: actions/setup-node@v7
        with:
          node-version: 26
          package-manager-cache: false
      - uses: actions/download-artifact@v8
        with:
          name: tarball
      # npm accepts a trusted publisher only for a package that exists, so the first release needs a token.
      - name: Publish with provenance
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          if [[ -n "$NPM_TOKEN" ]]; then
            registry=$(npm config get registry)
            npm config set "${registry#https:}:_authToken" "$NPM_TOKEN"
          fi
          npm publish ./*.tgz --provenance --access public
