# .github/workflows/publish.yml
name: Publish

on:
  push:
    tags: ["v*"]

permissions:
  contents: read
  id-token: write

jobs:
  publish:
    runs-on: ubuntu-latest
    env:
      PLUGYARD_URL: https://plugins.example.com/acme
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # From the server's --downloads-dir.
      - run: |
          curl -fsS -o "$RUNNER_TEMP/plugyard" "${PLUGYARD_URL%/*}/-/downloads/plugyard-linux-x86_64"
          chmod +x "$RUNNER_TEMP/plugyard"
      - run: '"$RUNNER_TEMP/plugyard" publish plugins/notes'
