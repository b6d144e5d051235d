#!/usr/bin/env bash
# Install leafjax into a new environment outside the checkout, from a wheel and then from the git URL, and use it
# from another folder. The demo and the experiment are shrunk: 100 synthetic leaves, 64 pixels, one epoch.
#
#   scripts/check_install.sh python3.12
#
# The wheel is built from the working tree; the git URL gives the last commit. It downloads the demo's weights.
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
"${1:-python3}" -m venv "$scratch/environment"
source "$scratch/environment/bin/activate"
unset PYTHONPATH PYTHONDONTWRITEBYTECODE
export LEAFJAX_CACHE=$scratch/cache
shrunk=(--data=synthetic --config.data.{image_size=64,max_per_class=20} --config.train.{epochs=1,min_epoch_steps=1})

pip wheel --quiet --no-deps --wheel-dir="$scratch" "$checkout"
for source in "file://$(echo "$scratch"/leafjax-*.whl)" "git+file://localhost${checkout// /%20}"; do
    cd "$(mktemp -d "$scratch/work.XXXX")"
    pip install --quiet --no-compile "leafjax[onnx] @ $source"
    leafjax train --config=demo "${shrunk[@]}" --workdir=demo
    leafjax sweep --experiment=leakage "${shrunk[@]}" --seeds=1 --workdir=leakage
    leafjax predict demo "$checkout/docs/segmentation.png"
    leafjax export demo --onnx=demo.onnx
    for file in demo/report.html leakage/report.html demo.onnx; do test -s "$file"; done
    echo "Passed with $(python --version): $source"
    pip uninstall --quiet --yes leafjax  # the next source must not find it installed; its dependencies stay
done
