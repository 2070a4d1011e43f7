# Steps of .ci/run for the systems that Linux can only stand in for. They compile the C that `setup` generated.

# The tests that can come out differently on Windows: of paths, open files, consoles, zones and a 32-bit long.
WINDOWS_TESTS=(
    tests/{cli,columnar,mining,runtime} tests/encoding/test_times.py
    tests/db/test_{checks,connections,duckdb,read_sql,released,sql_types,to_sql,unpack}.py
    tests/files/test_{exports,files,layouts,output_paths,sources,where,workbook_output,writing}.py
    -k "not (psycopg or mariadb or mysql or duckdb) or another_process"
)

# Run the compiler's command $@ for each kernel, with {} standing for its path without the suffix.
compile_kernels() {
    git -C "$ROOT" ls-files '*.pyx' | sed 's/\.pyx$//' |
        xargs -P "$(nproc)" -I {} "$@" -O0 -g0 -DPy_LIMITED_API=0x030B0000 -I"$ROOT/fpcore/runtime" "$ROOT/build/cython/{}.c"
}

# Unpack conda-forge's Python for the platform $1 into $SCRATCH/$1. Other arguments go to micromamba.
fetch_python() {
    micromamba create --quiet --yes --prefix "$SCRATCH/$1" --platform "$@" --channel conda-forge python=3.11 >/dev/null
}

# Cross-compile with MinGW, and test under Wine with Windows' own builds of Python and of the dependencies.
on_windows() (
    local python=$SCRATCH/win-64 wine=/usr/lib/wine/wine64
    fetch_python win-64
    # pip judges markers by this system, so it would leave out colorama.
    "$BIN/pip" install --quiet --no-compile --target "$python/Lib/site-packages" --only-binary :all: \
        --platform win_amd64 --python-version 3.11 colorama pytest-xdist duckdb matplotlib openpyxl pandas polars \
        python-calamine XlsxWriter $(project_setting project.dependencies) $(project_setting tool.cibuildwheel.test-requires)
    # Rust's libraries take random numbers from this DLL, which Wine 8 lacks.
    echo "EXPORTS ProcessPrng = advapi32.SystemFunction036" >"$SCRATCH/random.def"
    x86_64-w64-mingw32-gcc -shared "$SCRATCH/random.def" -o "$python/bcryptprimitives.dll"

    mkdir "$SCRATCH/windows"
    git ls-files -z | xargs -0 cp --parents -t "$SCRATCH/windows"
    cd "$SCRATCH/windows"
    # MinGW does not align the stack for AVX. MSVC has neither arrays of variable length nor arithmetic on void pointers.
    compile_kernels x86_64-w64-mingw32-gcc -Wa,-muse-unaligned-vector-move -Werror=vla -Werror=pointer-arith \
        -DMS_WIN64 -I"$python/include" -shared "$python/python3.dll" -o {}.pyd

    # NumPy needs Microsoft's C library, and not Wine's. Without a UTF-8 locale, Wine could not name every file.
    export WINEPREFIX=$SCRATCH/wine WINEDEBUG=-all WINEDLLOVERRIDES="ucrtbase=n,b;mscoree,mshtml=" LC_ALL=C.UTF-8
    export WINEPATH=Z:$python/Library/bin PYTHONPATH=Z:$PWD FPCORE_TEST_SEEDS=0.1
    unset FPCORE_TEST_STRICT FPCORE_DATA
    trap '/usr/lib/wine/wineserver --kill || true' EXIT
    $wine winecfg -v win10
    # Python cannot start under Wine unless its standard streams are pipes or a terminal.
    windows_python() { : | $wine "$python/python.exe" "$@" 2>&1 | cat; }
    windows_python -m fpcore demo 'C:\shop.db' | grep "^Wrote"
    windows_python -m pytest -q --numprocesses "$(nproc)" --dist loadfile "${WINDOWS_TESTS[@]}"
)

# Compile for macOS and musl. Nothing is linked or run.
for_macos_and_musl() (
    local zig=("$BIN/python" -m ziglang cc -fno-sanitize=undefined -c -o /dev/null) platform
    export ZIG_GLOBAL_CACHE_DIR=$SCRATCH/zig ZIG_LOCAL_CACHE_DIR=$SCRATCH/zig
    cd "$SCRATCH"  # Zig can leave its object files in the current folder.
    for platform in osx-arm64 osx-64 linux-64; do fetch_python $platform --no-deps; done
    compile_kernels "${zig[@]}" -target aarch64-macos -I"$SCRATCH/osx-arm64/include/python3.11"
    compile_kernels "${zig[@]}" -target x86_64-macos -I"$SCRATCH/osx-64/include/python3.11"
    compile_kernels "${zig[@]}" -target x86_64-linux-musl -I"$SCRATCH/linux-64/include/python3.11"
)
