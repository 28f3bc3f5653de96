- id: neutron-verify-staged
  name: neutron verify --staged
  description: Refuse a commit that holds changes which nobody approved.
  entry: neutron hooks pre-commit
  language: golang
  always_run: true
  pass_filenames: false
  stages: [pre-commit, pre-merge-commit]

- id: neutron-verify
  name: neutron verify
  description: Refuse a push whose first ref holds changes which nobody approved.
  entry: neutron hooks framework-verify
  language: golang
  always_run: true
  pass_filenames: false
  stages: [pre-push]

- id: neutron-sync
  name: neutron sync
  description: Send receipts and open proposals to the remote that is pushed to.
  entry: neutron hooks framework-sync
  language: golang
  always_run: true
  pass_filenames: false
  stages: [pre-push]
