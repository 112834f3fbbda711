# A tag such as v0.1.0 builds every binary and the bundle, and drafts a release. A run by hand only builds.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions: {}

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        # Debian 12's glibc is old enough for Raspberry Pi OS. A static musl build could not resolve charger.local.
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04, image: "rust:1.95.0-bookworm" }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm, image: "rust:1.95.0-bookworm" }
          - { target: armv7-unknown-linux-gnueabihf, runner: ubuntu-24.04, image: "rust:1.95.0-bookworm", cross: true }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-apple-darwin, runner: macos-15, cross: true }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025 }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.image }}
    timeout-minutes: 45
    permissions:
      contents: read
    env:
      TARGET: ${{ matrix.target }}
      CARGO_TARGET_ARMV7_UNKNOWN_LINUX_GNUEABIHF_LINKER: arm-linux-gnueabihf-gcc
      # The Windows runner has no assembler for the cryptography library.
      AWS_LC_SYS_PREBUILT_NASM: "1"
    steps:
      # The presets are built in and hashed into the log, so they must be the same bytes on Windows.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check that the tag is the crate's version
        if: github.ref_type == 'tag'
        run: grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" <(sed '/^$/q' Cargo.toml)
      - name: Install the 32-bit ARM compiler
        if: startsWith(matrix.target, 'armv7')
        run: apt-get update && apt-get install -y --no-install-recommends gcc-arm-linux-gnueabihf libc6-dev-armhf-cross
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET" --no-self-update
      - run: cargo build --profile dist --locked --target "$TARGET"
      - name: Run the demo
        if: ${{ !matrix.cross }}
        run: '"target/$TARGET/dist/interlock" demo'
      - name: Make the archive
        run: |
          mkdir dist
          if [ "$RUNNER_OS" = Windows ]; then
            7z a "dist/interlock-$TARGET.zip" LICENSE README.md "./target/$TARGET/dist/interlock.exe"
          else
            tar -czf "dist/interlock-$TARGET.tar.gz" LICENSE README.md -C "target/$TARGET/dist" interlock
          fi
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: dist/*
          if-no-files-found: error

  bundle:
    needs: build
    runs-on: macos-15
    timeout-minutes: 10
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          path: dist
          merge-multiple: true
      - name: Pack one bundle for both kinds of Mac and for Windows
        run: |
          mkdir -p bundle/server aarch64 x86_64
          for chip in aarch64 x86_64; do tar -xzf "dist/interlock-$chip-apple-darwin.tar.gz" -C "$chip"; done
          lipo -create aarch64/interlock x86_64/interlock -output bundle/server/interlock
          unzip dist/interlock-x86_64-pc-windows-msvc.zip interlock.exe -d bundle/server
          cp packaging/mcpb/manifest.json LICENSE bundle
          npx --yes --ignore-scripts @anthropic-ai/mcpb@2.1.2 pack bundle interlock.mcpb
      - uses: actions/upload-artifact@v6
        with:
          name: bundle
          path: interlock.mcpb
          if-no-files-found: error

  # The only job that can write. It runs none of the project's code, nor its dependencies'.
  draft:
    if: github.event_name == 'push'
    needs: bundle
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
      - run: sha256sum interlock* >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes interlock* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
