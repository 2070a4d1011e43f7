# Steps of .ci/run that install fpcore as a user would.

# These run only once, in the step `tests`: the slowest, those in a browser, and MySQL's, whose driver is MariaDB's.
RUN_ONCE="fifty_kills or is_the_self_join or leak_nothing or under_a_loader or one_snapshot_while"
RUN_ONCE+=" or test_nightly_job or test_explorer or test_calibration or test_repeat_buyers or [mysql or -mysql"

# Run the main job outside the checkout with the environment $1, and nothing else on the path.
main_job_in() (
    cd "$(mktemp -d -p "$SCRATCH")"
    PATH=$1/bin fpcore demo >demo.log
    grep "^Wrote" demo.log
)

# Print a setting of pyproject.toml, given its dotted path. A list comes out as words.
project_setting() {
    "$BIN/python" - "$ROOT/pyproject.toml" "$1" <<'PYTHON'
import functools, sys, tomllib
with open(sys.argv[1], "rb") as file:
    setting = functools.reduce(dict.get, sys.argv[2].split("."), tomllib.load(file))
print(setting if isinstance(setting, str) else " ".join(setting))
PYTHON
}

# Go to a new folder that has these parts of the project. Without the package's source, tests get the installed wheel.
go_beside() {
    local folder
    folder=$(mktemp -d -p "$SCRATCH")
    git ls-files -z "$@" | xargs -0 cp --parents -t "$folder"
    cd "$folder"
}

# The source archive is made from the tracked files alone, and the wheel from that. So an install from git works too.
wheel() (
    go_beside .
    "$BIN/python" -m build --outdir "$SCRATCH/dist" >"$SCRATCH/build.log" 2>&1 || { cat "$SCRATCH/build.log"; return 1; }
    PATH=$BIN:$PATH auditwheel repair --wheel-dir "$SCRATCH/wheelhouse" "$SCRATCH"/dist/*.whl
    "$BIN/abi3audit" --strict "$SCRATCH"/wheelhouse/*.whl
    "$BIN/twine" check --strict "$SCRATCH"/wheelhouse/*.whl "$SCRATCH"/dist/*.tar.gz

    local seen=" " python version
    for python in "$BIN/python" "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.*/bin/python /usr/{,local/}bin/python3.{11..19}; do
        version=$("$python" -c 'import ensurepip, sys; assert sys.version_info >= (3, 11); print(sys.version_info[1])' 2>/dev/null) || continue
        [[ $seen == *" $version "* ]] && continue
        seen+="$version "
        echo "Python 3.$version"
        "$python" -m venv "$SCRATCH/py$version"
        PATH=$SCRATCH/py$version/bin pip install --quiet --only-binary :all: "$SCRATCH"/wheelhouse/*.whl
        main_job_in "$SCRATCH/py$version"
    done
)

# cibuildwheel's own test step: its command, its sources, and only the packages that it installs.
wheel_tests() (
    "$BIN/python" -m venv "$SCRATCH/wheel-tests"
    "$SCRATCH/wheel-tests/bin/pip" install --quiet "$SCRATCH"/wheelhouse/*.whl $(project_setting tool.cibuildwheel.test-requires)
    go_beside $(project_setting tool.cibuildwheel.test-sources)
    unset FPCORE_TEST_STRICT
    export FPCORE_TEST_SEEDS=$FEWER_SEEDS
    PATH=$SCRATCH/wheel-tests/bin:$PATH bash -c "$(project_setting tool.cibuildwheel.test-command)"
)

# The wheel on the newest Python that `wheel` found, which gets newer dependencies too.
newest_python() (
    local newest
    newest=$(ls -dv "$SCRATCH"/py[0-9]* | tail -1)
    "$newest/bin/pip" install --quiet "$(echo "$SCRATCH"/wheelhouse/*.whl)[test]"
    go_beside ':!fpcore'
    export FPCORE_TEST_SEEDS=$FEWER_SEEDS
    "$newest/bin/pytest" "${ON_ALL_CORES[@]}" -m "not spark" -k "not ($RUN_ONCE or psycopg2)"
)

# The wheel, with each dependency at exactly the lowest version that pyproject.toml allows.
oldest_dependencies() (
    grep -oE '"[A-Za-z0-9_-]+(\[[a-z]+\])?>=[0-9.]+"' pyproject.toml | sed -E 's/"|\[[a-z]+\]//g; s/>=/==/' | sort -u >"$SCRATCH/oldest.txt"
    echo "pyparsing<3.3" >>"$SCRATCH/oldest.txt"  # Later ones make the oldest Matplotlib print warnings.
    "$BIN/python" -m venv "$SCRATCH/oldest"
    "$SCRATCH/oldest/bin/pip" install --quiet --constraint "$SCRATCH/oldest.txt" "$(echo "$SCRATCH"/wheelhouse/*.whl)[test,spark]"
    go_beside ':!fpcore'
    export FPCORE_TEST_SEEDS=$FEWER_SEEDS
    "$SCRATCH/oldest/bin/pytest" "${ON_ALL_CORES[@]}" -m "not spark" -k "not ($RUN_ONCE)"
    "$SCRATCH/oldest/bin/pytest" -q -m spark -k "test_arrays_of_numbers or test_segments_labels_and_categories"
)
