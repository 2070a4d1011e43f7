# Steps of .ci/run that run the kernel tests on other builds.

# The kernels that read and write databases and files are reached through these tests.
SOURCE_TESTS=(
    tests/db/test_{sql_types,to_sql}.py tests/files/test_properties.py
    -k "not (psycopg2 or mariadb or mysql or duckdb)"
)

# Copy the project to $SCRATCH/$1, go there, and build the extensions in place. The C that `setup` generated is reused.
build_copy() {
    mkdir "$SCRATCH/$1"
    git ls-files -z | xargs -0 cp --parents --preserve=timestamps -t "$SCRATCH/$1"
    cp --parents --archive build/cython "$SCRATCH/$1"
    cd "$SCRATCH/$1"
    "$BIN/python" setup.py --quiet build_ext --inplace >build.log 2>&1 || { cat build.log; return 1; }
}

# Run the kernels on each vector path, with bounds checks and sanitizers, and measure which lines of Cython that reaches.
checked_kernels() (
    export LDFLAGS="--coverage -fsanitize=address,undefined"
    export FPCORE_CHECKED=1 CFLAGS="$LDFLAGS -fno-sanitize-recover=all -fno-wrapv"
    build_copy checked
    (
        # Python frees little at exit, so leaks are left to tests/system/test_limits.py.
        export LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)" ASAN_OPTIONS=detect_leaks=0
        for path in portable avx2; do
            FPCORE_CPU=$path "$BIN/python" -m pytest "${ON_ALL_CORES[@]}" --capture sys -m kernel
        done
        "$BIN/python" -m pytest "${ON_ALL_CORES[@]}" --capture sys "${SOURCE_TESTS[@]}"
    )
    # The C name of every Cython function starts with two underscores, so gcovr would take it for the compiler's own.
    "$BIN/gcovr" --filter 'fpcore/.*\.(pyx|pxd)' --gcov-ignore-errors all --gcov-ignore-parse-errors all -j "$(nproc)" \
        --include-internal-functions --merge-lines --merge-mode-functions separate --fail-under-line 90 --txt
)

with_clang() (
    export CC=clang LDSHARED="clang -shared" FPCORE_TEST_SEEDS=$FEWER_SEEDS
    build_copy clang
    "$BIN/python" -m pytest "${ON_ALL_CORES[@]}" -m kernel
)

# Cross-compile for aarch64, and test under qemu with Debian's Python for that processor.
on_arm() (
    if [ "$(. /etc/os-release && echo "$ID")" != debian ] || [ "$(uname -m)" != x86_64 ]; then
        echo "SKIPPED: this step needs Debian on x86-64"
        return
    fi
    local root=$SCRATCH/arm apt=(-qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User=root)
    apt+=(-o Dir::State="$root/apt" -o Dir::State::status=/dev/null -o Dir::Cache="$root/apt")
    mkdir -p "$root/apt/lists/partial" "$root/apt/archives/partial"
    apt-get "${apt[@]}" update
    apt-get "${apt[@]}" install -y --download-only --no-install-recommends python3 libpython3-dev libstdc++6 >/dev/null
    for package in "$root"/apt/archives/*.deb; do dpkg -x "$package" "$root"; done
    local python
    python=$(readlink "$root/usr/bin/python3")
    "$BIN/pip" install --quiet --target "$root/site" --only-binary :all: --python-version "${python#python}" \
        --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
        $(project_setting project.dependencies) $(project_setting tool.cibuildwheel.test-requires)

    export CC=aarch64-linux-gnu-gcc LDSHARED="aarch64-linux-gnu-gcc -shared" FPCORE_TEST_SEEDS=$FEWER_SEEDS
    export CFLAGS="-I$root/usr/include/$python -idirafter $root/usr/include"
    build_copy aarch64
    # pytest cannot start workers under qemu, so xargs shares out the files.
    printf '%s\n' tests/mining/test_{properties,partners,cases,pairs}.py tests/columnar tests/model |
        PYTHONPATH=$root/site xargs -n 1 -P "$(nproc)" qemu-aarch64 -L "$root" "$root/usr/bin/$python" -m pytest -q
)
