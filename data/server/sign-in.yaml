address: https://evals.example.com
issuer: https://accounts.google.com
client_id: YOUR-CLIENT-ID
client_secret_env: OIDC_CLIENT_SECRET
roles:
  admin: [lead@example.com]
  viewer: ["*@example.com"]
