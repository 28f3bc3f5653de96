# Save as .github/workflows/neutron.yml, and make the "verify" job a required check.
name: neutron

# pull_request_target runs this file as the base repository has it, so a pull request cannot
# change its own check. That is safe because the job never checks out or runs the request's code.
on:
  pull_request_target:
    types: [opened, reopened, synchronize, edited]

permissions:
  contents: read

env:
  NEUTRON_VERSION: PIN-A-RELEASE-OR-COMMIT

jobs:
  verify:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          cache: false
      - name: Install neutron
        run: go install "github.com/neutron/neutron/cmd/neutron@$NEUTRON_VERSION"
      - uses: actions/checkout@v4
        with:
          ref: refs/heads/${{ github.event.pull_request.base.ref }} # in full, since a tag may have the same name
          fetch-depth: 0
      - name: Verify
        env:
          NUMBER: ${{ github.event.pull_request.number }}
          HEAD_SHA: ${{ github.event.pull_request.head.sha }}
          FORK_URL: ${{ github.event.pull_request.head.repo.fork && github.event.pull_request.head.repo.clone_url || '' }}
        run: |
          git fetch --no-tags origin "refs/pull/$NUMBER/head"
          neutron sync --fetch-only origin
          if [ -n "$FORK_URL" ]; then neutron sync --fetch-only -- "$FORK_URL"; fi
          neutron verify --strict --github "HEAD..$HEAD_SHA"
