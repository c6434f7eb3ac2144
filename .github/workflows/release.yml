# A tag publishes. A run started by hand builds the same files, and publishes nothing.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    uses: ./.github/workflows/test.yml

  build:
    strategy:
      matrix:
        include:
          - { target: x86_64-unknown-linux-gnu, os: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-gnu, os: ubuntu-24.04-arm }
          - { target: x86_64-apple-darwin, os: macos-15-intel }
          - { target: aarch64-apple-darwin, os: macos-15 }
          - { target: x86_64-pc-windows-msvc, os: windows-2025 }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      TARGET: ${{ matrix.target }}
      EXE: ${{ contains(matrix.target, 'windows') && '.exe' || '' }}
      # So that it needs no Visual C++ runtime.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v5
      - uses: dtolnay/rust-toolchain@1.95.0
      - name: Build for glibc 2.17
        if: runner.os == 'Linux'
        run: |
          python3 -m venv "$RUNNER_TEMP/zig"
          source "$RUNNER_TEMP/zig/bin/activate"
          pip install cargo-zigbuild
          cargo zigbuild --locked --profile dist --target "$TARGET.2.17"
      - name: Build
        if: runner.os != 'Linux'
        run: cargo build --locked --profile dist --target "$TARGET"
      - run: packaging/archive "target/$TARGET/dist/agentctl$EXE" "$TARGET" dist
      - uses: actions/upload-artifact@v7
        with:
          name: archive-${{ matrix.target }}
          path: dist

  pack:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - uses: actions/download-artifact@v8
        with:
          pattern: archive-*
          merge-multiple: true
          path: dist
      - name: Pack for npm and as a plugin
        run: |
          mkdir unpacked
          for archive in dist/*.tar.gz; do tar -xzf "$archive" -C unpacked; done
          unzip -q dist/*.zip -d unpacked
          packaging/build unpacked/*/agentctl unpacked/*/agentctl.exe packed
          cp packed/npm/*.tgz dist
          tar -czf dist/agentctl-plugin.tar.gz -C packed plugin
          cd dist
          sha256sum -- *gz *.zip > SHA256SUMS
      - name: Check the version against the tag
        if: github.event_name == 'push'
        run: diff <(packed/plugin/agentctl/bin/agentctl --version) <(echo "agentctl ${GITHUB_REF_NAME#v}")
      - uses: actions/upload-artifact@v7
        with:
          name: release
          path: dist

  publish:
    if: github.event_name == 'push'
    needs: [test, pack]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    environment: release
    permissions:
      contents: write
      # For trusted publishing, in which npm takes this job's identity in place of a token.
      id-token: write
    steps:
      # Node.js 24 comes with an npm that can do that.
      - uses: actions/setup-node@v5
        with:
          node-version: 24
          registry-url: https://registry.npmjs.org
      - uses: actions/download-artifact@v8
        with:
          name: release
          path: dist
      - name: Publish to npm, the launcher last
        run: |
          version=${GITHUB_REF_NAME#v}
          for name in claude-agentctl-{linux,darwin}-{x64,arm64} claude-agentctl-win32-x64 claude-agentctl; do
            # A second attempt passes over what the first one published.
            if [[ $(npm view "$name@$version" version 2>/dev/null) != "$version" ]]; then
              npm publish --provenance --access public "./dist/$name-$version.tgz"
            fi
          done
      - name: Create the GitHub release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
