paths:
  .github/workflows/night.yml:
    # GitHub added these to the job context in April 2026, and actionlint does not know them yet.
    ignore: ['property "workflow_(repository|sha)" is not defined']
