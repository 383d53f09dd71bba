name: Nightly

on:
  schedule:
    - cron: 17 2 * * *
  workflow_dispatch:

concurrency: nightly-${{ github.ref }}

jobs:
  night:
    # A fork has none of our runners, so it runs only when asked to.
    if: ${{ !github.event.repository.fork || github.event_name == 'workflow_dispatch' }}
    uses: ./.github/workflows/night.yml
    permissions: { actions: read, contents: write, id-token: write, pages: write }
