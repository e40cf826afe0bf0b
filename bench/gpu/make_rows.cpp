// usage: make-gpu-rows FOLDER [NAME_PART]
//
// Writes each row for CUDA and for OpenCL, for CUDA also with each option that bears on it changed, and what
// a CPU makes of it. A row's data is variables, so a timed step moves nothing to or from the host, unless
// that is what it measures. They are zeros in the file, which keeps it small, and the entry "start" draws
// them.

#include <fmt/format.h>

#include <cmath>

#include "batches.h"
#include "models.h"
#include "weft/nn.h"
#include "weft/optim.h"
#include "weft/runtime/files.h"
#include "weft/weft.h"

using namespace weft;
namespace fs = std::filesystem;

namespace {

class Data {
 public:
  /// Uniform within `bound`, or for integers from 0 up to it.
  Variable random(DType dtype, const Shape& shape, double bound = 1) {
    return drawn_.emplace_back(Variable("data", Tensor(dtype, shape)), bound).first;
  }

  /// Has the weights drawn where they run. They are zeros until then, which keeps the pack small.
  void adopt(const nn::Module& model) {
    parameters = model.parameters();
    for (const Variable& each : parameters) {
      const Shape& shape = each.shape();
      if (each.name().find("norm") != std::string::npos) continue;
      nn::init::zeros(each);
      drawn_.emplace_back(each, 1 / std::sqrt(element_count(shape) / (shape.size() > 1 ? shape[0] : 1.0)));
    }
  }

  void draw() const {
    const Generator generator(1);
    for (const auto& [variable, bound] : drawn_) {
      const Value unit = uniform(variable.shape(), is_float(variable.dtype()) ? -1 : 0, 1, {f32, generator});
      assign(variable, cast(unit * bound, variable.dtype()));
    }
  }

  Graph graph{"step"};
  std::vector<Variable> parameters;

 private:
  std::vector<std::pair<Variable, double>> drawn_;
};

/// An option that is switched from its default.
struct Switch {
  std::string_view name;
  bool GpuOptions::* member;

  std::string setting() const { return fmt::format("{}={}", name, GpuOptions().*member ? "off" : "on"); }
};

constexpr Switch cublas{"cublas", &GpuOptions::cublas}, cublas_lt{"cublas_lt", &GpuOptions::cublas_lt},
    cudnn{"cudnn", &GpuOptions::cudnn}, tf32{"tf32", &GpuOptions::tf32},
    graph_capture{"graph_capture", &GpuOptions::graph_capture},
    pinned_staging{"pinned_staging", &GpuOptions::pinned_staging},
    tensor_cores{"tensor_cores", &GpuOptions::tensor_cores},
    f64_attention{"f64_attention", &GpuOptions::f64_attention},
    split_keys{"split_keys", &GpuOptions::split_keys}, megakernel{"megakernel", &GpuOptions::megakernel};

struct Row {
  std::string name;
  double gflop;
  std::function<std::vector<Value>(Data&)> step;
  std::vector<Switch> switches;
};

std::vector<Switch> matmul_switches(DType dtype) {
  std::vector switches{cublas};
  if (dtype != f64) switches.push_back(cublas_lt);
  if (dtype == f32) switches.push_back(tf32);
  return switches;
}

void add_matmuls(std::vector<Row>& rows) {
  for (const DType dtype : {f64, f32, f16})
    for (const int64_t n : {256, 512, 1024, 2048, 8192}) {
      const auto step = [=](Data& data) {
        const Variable a = data.random(dtype, {n, n});
        return std::vector{matmul(a, data.random(dtype, {n, n}))};
      };
      rows.push_back(
          {fmt::format("matmul-{}-{}", name_of(dtype), n), 2e-9 * n * n * n, step, matmul_switches(dtype)});
    }
}

/// A layer that widens 1,024 features fourfold.
void add_layers(std::vector<Row>& rows) {
  for (const DType dtype : {f32, f16, bf16})
    for (const int64_t tokens : {128, 4096}) {
      const auto step = [=](Data& data) {
        const Variable x = data.random(dtype, {tokens, 1024}),
                       weight = data.random(dtype, {4096, 1024}, 0.05);
        return std::vector{gelu(nn::linear(x, weight, data.random(dtype, {4096})), Gelu::tanh)};
      };
      rows.push_back({fmt::format("linear-{}-{}", name_of(dtype), tokens), 2e-9 * tokens * 1024 * 4096, step,
                      matmul_switches(dtype)});
    }
}

/// Each step takes 4 MiB from the host.
Row feeding() {
  const auto step = [](Data& data) {
    const Value x = data.graph.input("x", f32, {1024, 1024});
    return std::vector{matmul(x, data.random(f32, {1024, 4096}))};
  };
  return {"feed-f32", 8.6, step, {pinned_staging}};
}

/// One query for each of 8 heads.
Row decoding(DType dtype, int64_t keys) {
  const auto step = [=](Data& data) {
    const Value query = data.random(dtype, {1, 8, 1, 64}), key = data.random(dtype, {1, 8, keys, 64});
    return std::vector{scaled_dot_product_attention(query, key, data.random(dtype, {1, 8, keys, 64}))};
  };
  return {fmt::format("decode-{}-{}", name_of(dtype), keys), 0, step, {split_keys}};
}

void add_memory_bound(std::vector<Row>& rows) {
  const auto add = [&](const char* name, Value (*formula)(Value x, Value r, Value a, Value b)) {
    rows.push_back({name, 0, [=](Data& data) {
                      const Value x = data.random(f32, {4096, 1024}), r = data.random(f32, {4096, 1024}),
                                  a = data.random(f32, {1024});
                      return std::vector{formula(x, r, a, data.random(f32, {1024}))};
                    }});
  };
  add("copy-f32", [](Value x, Value, Value, Value) { return x; });
  add("chain", [](Value x, Value r, Value a, Value) { return gelu(x + a, Gelu::tanh) * 0.5 + r; });
  add("norm", [](Value x, Value r, Value a, Value b) { return layer_norm(x + r, a, b); });
  add("softmax", [](Value x, Value, Value, Value) { return softmax(x, -1); });
}

Row attention(DType dtype, int64_t heads, int64_t tokens, bool causal, bool has_gradient) {
  return {fmt::format("attention-{}-{}x{}-{}-{}", name_of(dtype), heads, tokens, causal ? "causal" : "full",
                      has_gradient ? "backward" : "forward"),
          4e-9 * heads * tokens * tokens * 64 * (causal ? 0.5 : 1) * (has_gradient ? 3.5 : 1),
          [=](Data& data) {
            std::vector<Value> x(4);
            for (Value& each : x) each = data.random(dtype, {1, heads, tokens, 64});
            const Value y = scaled_dot_product_attention(x[0], x[1], x[2], {.is_causal = causal});
            return has_gradient ? grad(y, {x[0], x[1], x[2]}, x[3]) : std::vector{y};
          },
          dtype == f32 ? std::vector<Switch>() : std::vector{dtype == f64 ? f64_attention : tensor_cores}};
}

void add_training(std::vector<Row>& rows) {
  const auto add = [&](const char* name, double gflop, const Shape& batch, nn::Sequential (*network)()) {
    const auto step = [=](Data& data) {
      const nn::Sequential model = network();
      data.adopt(model);
      const Value scores = model(data.random(f32, batch));
      const Value loss = nn::cross_entropy(scores, data.random(i64, {scores.shape(0)}, scores.shape(1)));
      optim::Adam(data.parameters).minimize(loss);
      return std::vector{loss};
    };
    const bool has_images = batch.size() == 4;
    rows.push_back({name, gflop, step, {has_images ? cudnn : cublas_lt, tf32, graph_capture, megakernel}});
  };
  add("mlp_train", 0.11, {128, 784}, bench::mlp);
  add("cnn_train", 2.9, {128, 1, 28, 28}, bench::small_cnn);
  add("resnet18_train", 107, {32, 3, 32, 32}, [] { return bench::resnet18(true); });
  add("encoder_train", 21, {8, 128, 256}, bench::encoder);
  add("lstm_train", 4.3, {64, 32, 128}, bench::lstm);
}

std::vector<Row> all_rows() {
  std::vector<Row> rows;
  add_matmuls(rows);
  add_layers(rows);
  add_memory_bound(rows);
  for (const DType dtype : {f64, f32, bf16})
    for (const int64_t tokens : {512, 1024, 2048})
      for (const int form : {0, 1, 2, 3})
        rows.push_back(attention(dtype, 32768 / tokens, tokens, form < 2, form % 2 == 1));
  for (const DType dtype : {f32, bf16})
    for (const int64_t keys : {1024, 16384}) rows.push_back(decoding(dtype, keys));
  add_training(rows);
  rows.push_back(feeding());
  return rows;
}

void write(const Row& row, const fs::path& folder) {
  Data data;
  Graph& graph = data.graph;
  std::vector<Variable> results;
  for (const Value& value : row.step(data))
    assign(results.emplace_back("result", Tensor(value.dtype(), value.shape())), value);
  graph.add_entry("start");
  data.draw();
  graph.add_entry("sample");
  for (int i = 0; const Variable& result : results) {
    const Value all = reshape(result, {-1});
    graph.output(fmt::format("sample{}", i++), index_select(all, 0, arange(512) * 1'000'003 % all.shape(0)));
  }
  const auto save = [&](const char* target, const std::string& name, const GpuOptions& gpu) {
    // A step that reads only variables would otherwise be done once, ahead of the runs.
    const Executable executable = compile(graph, {.target = target, .gpu = gpu, .prepare_weights = false});
    if (executable.statistics("step").kernels == 0 && !row.name.starts_with("copy"))
      throw Error(row.name + ": the step has no kernel");
    executable.save(folder / target / (name + ".weft"));
  };
  for (const char* target : {"cuda", "opencl"}) save(target, row.name, {});
  for (const Switch& each : row.switches) {
    GpuOptions gpu;
    gpu.*each.member = !(gpu.*each.member);
    save("cuda", row.name + "," + each.setting(), gpu);
  }

  // The second step's loss shows the first one's update, or that it got the second batch.
  Context context(compile(graph));
  const Signature& step = context.executable().entries().front();
  const int steps = data.parameters.empty() && step.inputs.empty() ? 1 : 2;
  context.run("start", {});
  for (int i = 0; i < steps; ++i) context.run("step", batch_for(step, i));
  TensorMap expected{{"steps", Tensor::scalar(steps)}, {"trains", Tensor::scalar(!data.parameters.empty())}};
  for (int i = 0; const Tensor& sample : context.run("sample", {}))
    expected[fmt::format("sample{}", i++)] = sample;
  save_safetensors(folder / (row.name + ".safetensors"), expected);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2) throw Error("usage: make-gpu-rows FOLDER [NAME_PART]");
  const fs::path folder = argv[1];
  for (const char* target : {"cuda", "opencl"}) fs::create_directories(folder / target);
  std::string list;
  for (const Row& row : all_rows()) {
    if (argc > 2 && row.name.find(argv[2]) == std::string::npos) continue;
    write(row, folder);
    list += fmt::format("{} {:.0f}", row.name, row.gflop);
    for (const Switch& each : row.switches) list += " " + each.setting();
    list += "\n";
  }
  files::write(folder / "list", list);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "make-gpu-rows: %s\n", error.what());
  return 1;
}
