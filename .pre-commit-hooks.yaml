- id: neutron-verify-staged
  name: neutron verify --staged
  description: Refuse a commit that holds changes which nobody approved.
  entry: neutron verify --staged
  language: golang
  always_run: true
  pass_filenames: false
  stages: [pre-commit, pre-merge-commit]

- id: neutron-verify
  name: neutron verify
  description: Refuse a push when the commits ahead of the upstream hold changes which nobody approved.
  entry: neutron verify
  language: golang
  always_run: true
  pass_filenames: false
  stages: [pre-push]

- id: neutron-sync
  name: neutron sync
  description: Send receipts and open proposals along with a push.
  entry: neutron sync
  language: golang
  always_run: true
  pass_filenames: false
  stages: [pre-push]
