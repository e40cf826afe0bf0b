#pragma once

// What `--help` prints below the options.

namespace weft::cli::help {

inline constexpr const char* weft = R"(Examples:
  weft inspect model.onnx                   What it takes, costs and compiles to
  weft inspect model.onnx -o report.html    The same as a page, with the graph
  weft compile model.onnx -o model.weft     An artifact for the runtime alone
  weft run model.weft --input x=x.npy --output-dir out
  weft SUBCOMMAND --help                    Its options, and more examples

Exit status: 0 done, 1 bad input or a failed check, 2 wrong usage.)";

inline constexpr const char* inspect = R"(Examples:
  weft inspect model.onnx --dim batch=1              A summary, and a line for each kernel
  weft inspect model.mlir --details                  Each kernel's ops, schedule and fusion
  weft inspect model.mlir --kernel map_3 --stage asm
  weft inspect model.onnx --profile -o report.html   The graph, the code, memory and times
  weft inspect model.mlir --stage graph -o graph.svg
  weft inspect model.weft --format json)";

inline constexpr const char* compile = R"(Examples:
  weft compile model.onnx --dim batch=1,8 -o model.weft
  weft compile model.onnx --dim batch=1 --output pooled -o features.weft
  weft compile model.onnx --dim batch=1 --calibrate x=images.npy -o int8.weft
  weft compile model.mlir --target cuda -o model.weft
  weft compile model.onnx --dim batch=8 --target cuda --tune model.tuning -o model.weft
  weft compile model.mlir --emit object --name mnist -o mnist.o
  weft compile model.mlir --emit onnx -o model.onnx)";

inline constexpr const char* run = R"(Examples:
  weft run model.weft --input image=cat.npy --output-dir out
  weft run pipeline.onnx --table customers.csv --output-dir out
  weft run model.mlir --input x=x.npy --output-dir out --value encoder.0 --value %12)";

inline constexpr const char* bench = R"(Examples:
  weft bench model.onnx --dim batch=8 --threads 4
  weft bench model.weft --profile --trace trace.json
  weft bench model.mlir --device opencl --json)";

inline constexpr const char* check =
    R"(Where a result differs or holds a NaN, it names the first value that does.

Examples:
  weft check model.onnx --dim batch=1
  weft check step.mlir --input x=x.npy --device cuda
  weft check --onnx-cases cases/)";

inline constexpr const char* generate = R"(Examples:
  weft generate smollm2 --prompt 'Once upon a time' --temperature 0.8 --top-p 0.9
  weft generate model-Q4_K_M.gguf --chat
  weft generate smollm2 --weights int4 --sequences 16 --save smollm2.weft)";

inline constexpr const char* tokenize = R"(Examples:
  weft tokenize tokenizer.json a.txt b.txt
  weft tokenize bert-base-uncased question.txt --pair passage.txt --max-length 384 --details
  weft tokenize smollm2 talk.json --chat    For {"messages": [{"role": "user", "content": "Hello"}]})";

inline constexpr const char* devices = R"(Examples:
  weft devices
  weft bench model.mlir --device opencl:1    By a name from that list)";

}  // namespace weft::cli::help
