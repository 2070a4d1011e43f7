# Steps of .ci/run that install fpcore as a user would.

NOT_SLOW="not fifty_kills and not is_the_self_join"

# Run the main job outside the checkout with the environment $1, and nothing else on the path.
main_job_in() (
    cd "$(mktemp -d -p "$SCRATCH")"
    PATH=$1/bin fpcore demo >demo.log
    grep "^Wrote" demo.log
)

wheel() {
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
}

from_git() {
    "$BIN/python" -m venv "$SCRATCH/from-git"
    "$SCRATCH/from-git/bin/pip" install --quiet "git+file://$ROOT"
    main_job_in "$SCRATCH/from-git"
}

# The wheel on the newest Python that `wheel` found, which gets newer dependencies too.
newest_python() {
    local newest
    newest=$(ls -dv "$SCRATCH"/py[0-9]* | tail -1)
    "$newest/bin/pip" install --quiet "$(echo "$SCRATCH"/wheelhouse/*.whl)[test]"
    PYTHONSAFEPATH=1 "$newest/bin/pytest" -q -m "not spark" -k "$NOT_SLOW"
}

# The wheel, with each dependency at exactly the lowest version that pyproject.toml allows.
oldest_dependencies() {
    grep -oE '"[A-Za-z0-9_-]+(\[[a-z]+\])?>=[0-9.]+"' pyproject.toml | sed -E 's/"|\[[a-z]+\]//g; s/>=/==/' | sort -u >"$SCRATCH/oldest.txt"
    "$BIN/python" -m venv "$SCRATCH/oldest"
    "$SCRATCH/oldest/bin/pip" install --quiet --constraint "$SCRATCH/oldest.txt" "$(echo "$SCRATCH"/wheelhouse/*.whl)[test,spark]"
    PYTHONSAFEPATH=1 "$SCRATCH/oldest/bin/pytest" -q -k "$NOT_SLOW"
}
