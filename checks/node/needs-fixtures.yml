# These checks call a prompt or a diagnostic tool that only the suite's own fixture server has.
server:
  - caching:sep-2549-prompts-list-caching-hints
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
  - server-stateless:sep-2575-http-server-no-independent-requests-on-stream
  - server-stateless:sep-2575-server-no-log-without-loglevel
  - server-sse-polling:server-sse-disconnect-resume
