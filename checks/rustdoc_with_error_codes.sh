#!/bin/sh
# A stable rustdoc ignores the error code of a `compile_fail` example. With this variable it checks it.
RUSTC_BOOTSTRAP=1 exec rustdoc "$@"
