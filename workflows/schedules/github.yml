# Save as .github/workflows/regenerate.yml, in a uv project that depends on epochal.
name: Regenerate
on:
  schedule:
    - cron: "<< minute >> << hour >> * * *" # UTC
  workflow_dispatch:
permissions:
  contents: read
concurrency: regenerate
jobs:
  regenerate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: astral-sh/setup-uv@v10.3.0
      - name: Install
        run: |
          uv sync --locked
          echo "$PWD/.venv/bin" >> "$GITHUB_PATH"
<% if folder %>
      - uses: actions/cache/restore@v6
        with:
          path: << folder >>
          key: epochal-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: epochal-
<% endif %>
      - name: Regenerate
        timeout-minutes: 330 # before the job's own limit, so that finished runs are saved
        run: << command >>
<% if folder %>
      - uses: actions/cache/save@v6
        if: always()
        with:
          path: << folder >>
          key: epochal-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: results
          path: << folder >>
<% else %>
        env:
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
          AWS_ENDPOINT_URL: ${{ secrets.AWS_ENDPOINT_URL }} # leave it unset for Amazon's own S3
<% endif %>
