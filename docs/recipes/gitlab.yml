# A merge request can edit .gitlab-ci.yml. So keep this file in another, protected project, and name
# it as the "CI/CD configuration file" in the settings: gitlab.yml@GROUP/PROJECT. Then turn on
# "Pipelines must succeed".
neutron-verify:
  image: golang:1.26
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_STRATEGY: none # the request's files are never checked out
    NEUTRON_VERSION: PIN-A-RELEASE-OR-COMMIT
  script:
    - |
      cd "$(mktemp -d)"
      go install "github.com/neutron/neutron/cmd/neutron@$NEUTRON_VERSION"
      git config --global credential.helper '!f() { echo username=gitlab-ci-token; echo "password=$CI_JOB_TOKEN"; }; f'
      git init --quiet --bare --initial-branch target .
      git remote add origin "$CI_MERGE_REQUEST_PROJECT_URL.git"
      # Full names and no tags, since a tag may have a branch's name.
      git fetch --no-tags origin "refs/heads/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME:refs/heads/target" "refs/merge-requests/$CI_MERGE_REQUEST_IID/head"
      neutron sync --fetch-only origin
      if [ "$CI_MERGE_REQUEST_SOURCE_PROJECT_URL" != "$CI_MERGE_REQUEST_PROJECT_URL" ]; then
        neutron sync --fetch-only -- "$CI_MERGE_REQUEST_SOURCE_PROJECT_URL.git"
      fi
      neutron verify --strict "HEAD..${CI_MERGE_REQUEST_SOURCE_BRANCH_SHA:-$CI_COMMIT_SHA}"
