#!/usr/bin/env bash
# Serves SmolLM2-1.7B-Instruct on loopback until it is stopped. The first run puts about 9 GB in FOLDER.
set -euo pipefail

folder=$(realpath "${1:?usage: serve.sh FOLDER}")
here=$(dirname "$(realpath "$0")")
ollama=$folder/ollama/bin/ollama
export OLLAMA_HOST=127.0.0.1:11434 OLLAMA_MODELS=$folder/models OLLAMA_NO_CLOUD=1

[ -x "$ollama" ] || micromamba create -y -q -p "$folder/ollama" -c conda-forge 'ollama=0.24.0=cpu*'
[ -f "$folder/weights/model.safetensors" ] || "$here/../../.venv/bin/hf" download HuggingFaceTB/SmolLM2-1.7B-Instruct \
    --include '*.json' --include merges.txt --include model.safetensors --local-dir "$folder/weights"

# Ollama keeps a key pair in its home.
export HOME=$folder
"$ollama" serve &
server=$!
trap 'kill "$server"' EXIT
until "$ollama" list >/dev/null 2>&1; do
    kill -0 "$server"
    sleep 1
done

if ! cmp -s "$here/Modelfile" "$folder/Modelfile.imported"; then
    cp "$here/Modelfile" "$folder/Modelfile"
    "$ollama" create smollm2-tools -q q8_0 -f "$folder/Modelfile"
    mv "$folder/Modelfile" "$folder/Modelfile.imported"
fi
echo "smollm2-tools is ready at http://$OLLAMA_HOST"
wait "$server"
