# In .gitlab-ci.yml
publish:
  image: buildpack-deps:bookworm-scm
  rules:
    - if: $CI_COMMIT_TAG
  environment: production
  variables:
    PLUGYARD_URL: https://plugins.example.com/acme
  id_tokens:
    PLUGYARD_ID_TOKEN:
      aud: https://plugins.example.com/acme
  script:
    # From the server's --downloads-dir.
    - curl -fsS -o /usr/local/bin/plugyard "${PLUGYARD_URL%/*}/-/downloads/plugyard-linux-x86_64"
    - chmod +x /usr/local/bin/plugyard
    - plugyard publish plugins/notes
