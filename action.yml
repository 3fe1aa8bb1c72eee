name: Fixbox verify
description: Proves a pull request by running its tests with and without its change. No server, model or key.
branding:
  icon: check-circle
  color: blue

inputs:
  require:
    description: "`proven` fails the step for anything less than a strong proof."
    default: ""
  quick:
    description: "`true` gives the verdict alone, with no hunk tried."
    default: "false"
  allow-dependencies:
    description: "`true` installs the dependencies that the pull request changes. Otherwise it is left untested."
    default: "false"
  setup:
    description: The command that installs dependencies, if the base does not say.
    default: ""
  test:
    description: The command that runs the tests, if the base does not say.
    default: ""
  token:
    description: Fetches the commits. It needs only to read contents, and no sandbox sees it.
    default: ${{ github.token }}

outputs:
  verdict:
    description: "`proven`, `passing`, `untested` or `failing`. Empty if nothing could be verified."
    value: ${{ steps.verify.outputs.verdict }}
  strength:
    description: "`strong` or `weak` for `proven`, and otherwise empty."
    value: ${{ steps.verify.outputs.strength }}
  json:
    description: The path of a file that holds the run as JSON.
    value: ${{ steps.verify.outputs.json }}

# The workspace holds the pull request's files, so no step runs there, and Python is isolated with -I.
runs:
  using: composite
  steps:
    - id: sandbox
      name: Prepare the sandbox
      shell: bash
      working-directory: ${{ runner.temp }}
      run: |
        if [ "$RUNNER_OS" != Linux ]; then
          echo "::error::Fixbox needs a Linux runner, such as ubuntu-latest."
          exit 2
        fi
        "$GITHUB_ACTION_PATH/scripts/need-packages" bwrap=bubblewrap setpriv=util-linux
        # Ubuntu 24.04 denies bubblewrap its user namespace. Only a machine that ends with the job is changed.
        restriction=kernel.apparmor_restrict_unprivileged_userns
        if [ "${RUNNER_ENVIRONMENT-}" = github-hosted ] && [ "$(sysctl -n "$restriction" 2>/dev/null)" = 1 ]; then
          sudo sysctl -q -w "$restriction=0"
        fi

    - id: install
      name: Install Fixbox
      shell: bash
      working-directory: ${{ runner.temp }}
      run: |
        if ! python3 -I -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
          echo "::error::Fixbox needs Python 3.11 or later; use ubuntu-24.04, or actions/setup-python first."
          exit 2
        fi
        python3 -I -m venv fixbox/venv
        install=(fixbox/venv/bin/python -I -m pip install --quiet --disable-pip-version-check --no-compile --no-deps)
        "${install[@]}" --require-hashes \
          -r "$GITHUB_ACTION_PATH/requirements/runtime.txt" -r "$GITHUB_ACTION_PATH/requirements/build.txt"
        "${install[@]}" --no-index --no-build-isolation "$GITHUB_ACTION_PATH"

    - id: verify
      name: Verify the pull request
      shell: bash
      working-directory: ${{ runner.temp }}
      env:
        INPUT_REQUIRE: ${{ inputs.require }}
        INPUT_QUICK: ${{ inputs.quick }}
        INPUT_ALLOW_DEPENDENCIES: ${{ inputs.allow-dependencies }}
        INPUT_SETUP: ${{ inputs.setup }}
        INPUT_TEST: ${{ inputs.test }}
        INPUT_TOKEN: ${{ inputs.token }}
      run: fixbox/venv/bin/python -I -m cli.action
