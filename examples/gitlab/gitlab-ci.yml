# Copy into .gitlab-ci.yml.
variables:
  # Name a tag or a commit: the cache keeps what this first resolved to.
  CHARTCHECK_VERSION: main

.merge-requests:
  image: golang:1.26
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"

build-chartcheck:
  extends: .merge-requests
  stage: build
  variables:
    CGO_ENABLED: "0"
    GOBIN: $CI_PROJECT_DIR/.bin
  script:
    - test -x .bin/chartcheck || go install "github.com/chartcheck/chartcheck/cmd/chartcheck@$CHARTCHECK_VERSION"
  cache:
    key: chartcheck-$CHARTCHECK_VERSION
    paths: [.bin/chartcheck]
  artifacts:
    paths: [.bin/chartcheck]
    expire_in: 1 day

chartcheck:
  extends: .merge-requests
  stage: test
  needs: [build-chartcheck]
  parallel: 3
  variables:
    GIT_DEPTH: "0"
  script:
    - >-
      .bin/chartcheck ci charts
      --since "$CI_MERGE_REQUEST_DIFF_BASE_SHA" --upgrade
      --shard "${CI_NODE_INDEX:-1}/${CI_NODE_TOTAL:-1}"
      --report gitlab=code-quality.json --report junit=junit.xml
  artifacts:
    when: always
    reports:
      codequality: code-quality.json
      junit: junit.xml
