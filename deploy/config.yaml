# The config that Compose and the hosted entry use. It is built into the image, so keep secrets in variables.
# docs/reference/config.md lists every key.

server:
  host: 0.0.0.0
  public_url: $PUBLIC_URL
  # The address from which your proxy connects. Without it, all clients share one allowance of wrong passwords.
  # trusted_proxies: [172.16.0.0/12]
  # metrics_token: $METRICS_TOKEN

storage:
  url: $DATABASE_URL

# model:
#   provider: anthropic
#   name: some-model
#   api_key: $MODEL_API_KEY

# Put your own plugins beside this file, and name them as `use: ./plugins/NAME`.
plugins:
  - name: notes
    use: builtin:notes
    config:
      enabled: true

  - name: bookmarks
    use: builtin:bookmarks
    config:
      enabled: true
