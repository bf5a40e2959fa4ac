# A small model on CPU, as `tests/real_model/serve.sh` serves it: inquest eval --config examples/evaluation/inquest.yaml
models:
  smollm2:
    model: openai/smollm2-tools
    api_base: '{{ env.OLLAMA_URL | default("http://127.0.0.1:11434") }}/v1'
    context_window: 8192
    max_output_tokens: 400
    temperature: 0
    stall_timeout_seconds: 900
    prices: {input: 0, output: 0}
