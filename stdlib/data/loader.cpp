#include "weft/data/loader.h"

#include <cstring>
#include <deque>
#include <future>

#include "weft/devices.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/meeting.h"

namespace weft::data {
namespace {

/// Copies the tensor of an example to a row of a batch, which the first one makes.
void place(Tensor& batch, int64_t row, int64_t rows, const Tensor& part, int64_t example) {
  if (row == 0) {
    TensorType type = part.type();
    type.shape.insert(type.shape.begin(), rows);
    batch = Tensor::uninitialized(std::move(type));
  }
  if (const TensorType first{batch.dtype(), {batch.shape().begin() + 1, batch.shape().end()}};
      part.type() != first)
    fail("DataLoader: example {} has {}, but the first of its batch has {}", example, to_string(part.type()),
         to_string(first));
  if (part.size() > 0) std::memcpy(batch.raw() + row * part.bytes(), part.raw(), part.bytes());
}

size_t hash_of(const Tensor& tensor) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(tensor.raw()), tensor.bytes()});
}

int64_t within(const Tensor& number, int64_t most) {
  const auto value = number.item<int64_t>();
  if (value < 0 || value > most) fail("{} is outside [0, {}]", value, most);
  return value;
}

}  // namespace

struct DataLoader::Shared {
  int64_t examples;
  std::function<Example(int64_t)> get;
  DataLoaderOptions options;
  /// The source, if whole batches can be copied from it.
  std::optional<Dataset> plain;
  int64_t epoch = 0, position = 0;
  /// The pass that the position follows, if one has begun and not ended.
  const Pass* open = nullptr;
  /// Each batch has this many parts, of which the loader gives one.
  int64_t parts = 1, part = 0;
  /// Null unless there are several.
  std::shared_ptr<Communicator> ranks;
  size_t data_hash = 0;

  /// Throws on all ranks unless their next passes have the same batches, of which their parts are parts.
  void expect_same_pass() const {
    const bool uses_seed = options.shuffle || options.transform;
    const Meeting::Purpose purpose(
        fmt::format("starts a pass of a DataLoader\nhas {} examples\nhas examples with the hash "
                    "{:x}\n{}\nhas the seed {}\n"
                    "has {} batches of {}\n{} a short last batch\nis at example {} of epoch {}",
                    examples, data_hash, options.shuffle ? "shuffles" : "does not shuffle",
                    uses_seed ? options.seed : 0, options.sharding == Sharding::even ? "even" : "uneven",
                    options.batch_size, options.drop_last ? "drops" : "keeps", position, epoch));
    Meeting(*ranks, purpose).end();
  }
};

struct DataLoader::Pass {
  explicit Pass(std::shared_ptr<Shared> owner)
      : loader(std::move(owner)),
        random(Random(loader->options.seed).fork(loader->epoch)),
        batch_size(loader->options.batch_size),
        start(loader->position),
        ahead(start),
        stop(loader->examples - (loader->options.drop_last ? (loader->examples - start) % batch_size : 0)) {
    if (loader->options.shuffle) {
      order = Random(random).permutation(loader->examples);
    } else {
      order.resize(loader->examples);
      std::iota(order.begin(), order.end(), int64_t{0});
    }
  }

  /// The number of examples in the whole batch that starts at `first`.
  int64_t size_at(int64_t first) const { return std::min(batch_size, stop - first); }

  /// This rank's examples of that batch.
  std::vector<int64_t> part_at(int64_t first) const {
    const int64_t parts = loader->parts, part = loader->part, size = size_at(first);
    const int64_t filled =
        loader->options.sharding == Sharding::even ? (size + parts - 1) / parts * parts : size;
    const auto boundary = [&](int64_t number) {
      return number * (filled / parts) + std::min(number, filled % parts);
    };
    std::vector<int64_t> positions;
    for (int64_t row = boundary(part); row < boundary(part + 1); ++row)
      positions.push_back(order[row < size ? first + row : (row - size) % loader->examples]);
    return positions;
  }

  Dataset make(int64_t first) const {
    const std::vector<int64_t> positions = part_at(first);
    if (!positions.empty()) {
      const Dataset batch = deliver(collect(positions));
      return loader->ranks ? Dataset{as_shard(batch.inputs), as_shard(batch.targets)} : batch;
    }
    const Dataset model = collect({order[first]});  // for its types
    return deliver({model.inputs.rows(0, 0).clone(), model.targets.rows(0, 0).clone()});
  }

  Dataset deliver(const Dataset& batch) const {
    return {batch.inputs.to(loader->options.device), batch.targets.to(loader->options.device)};
  }

  Dataset collect(const std::vector<int64_t>& positions) const {
    if (const auto& plain = loader->plain) return plain->subset(positions);
    Dataset batch;
    for (int64_t row = 0; const int64_t position : positions) {
      Example example = loader->get(position);
      if (Random chances = random.fork(position); loader->options.transform)
        example.input = loader->options.transform(example.input, chances);
      place(batch.inputs, row, std::ssize(positions), example.input, position);
      place(batch.targets, row++, std::ssize(positions), example.target, position);
    }
    return batch;
  }

  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;
  ~Pass() { finish(); }

  void finish() const {
    if (loader->open != this) return;
    ++loader->epoch;
    loader->position = 0;
    loader->open = nullptr;
  }

  /// Makes the batch at `start` the current one, or ends the pass.
  void fetch() {
    if (start >= stop) return finish();
    if (const int64_t depth = loader->options.prefetch; depth == 0) {
      current = make(start);
    } else {
      for (; ahead < stop && std::ssize(queue) <= depth; ahead += batch_size)
        queue.push_back(std::async(std::launch::async, &Pass::make, this, ahead));
      std::future<Dataset> next = std::move(queue.front());
      queue.pop_front();
      current = next.get();
    }
    if (loader->open == this) loader->position = start + size_at(start);
  }

  std::shared_ptr<Shared> loader;
  Random random;
  std::vector<int64_t> order;
  int64_t batch_size, start, ahead, stop;
  Dataset current;
  std::deque<std::future<Dataset>>
      queue;  // last, since its threads use the other members until it is destroyed
};

DataLoader::DataLoader(int64_t examples, std::function<Example(int64_t)> get,
                       const DataLoaderOptions& options)
    : shared_(std::make_shared<Shared>(Shared{examples, std::move(get), options})) {
  if (options.batch_size < 1)
    fail("DataLoader: expected a batch_size of 1 or more, found {}", options.batch_size);
  if (options.prefetch < 0) fail("DataLoader: expected a prefetch of 0 or more, found {}", options.prefetch);
  if (examples < 0) fail("DataLoader: the source has a size of {}", examples);
  if (options.device != "cpu")
    if (const std::string problem = find_device(options.device).problem; !problem.empty())
      fail("DataLoader: the device '{}' cannot be used: {}", options.device, problem);
  if (options.sharding == Sharding::none) return;
  const std::shared_ptr<Communicator> ranks = ranks_for("a DataLoader with sharding", options.communicator);
  shared_->parts = ranks->size();
  shared_->part = ranks->rank();
  if (ranks->size() > 1) shared_->ranks = ranks;
  if (options.sharding == Sharding::even && options.batch_size % ranks->size() != 0)
    fail(
        "DataLoader: a batch_size of {} cannot be shared evenly among {} ranks; change it, or use "
        "Sharding::uneven",
        options.batch_size, ranks->size());
}

DataLoader::DataLoader(const Dataset& dataset, const DataLoaderOptions& options)
    : DataLoader(dataset.size(), [dataset](int64_t position) { return dataset.get(position); }, options) {
  if (!options.transform) shared_->plain = dataset;
  if (shared_->ranks) shared_->data_hash = hash_of(dataset.inputs) * 31 + hash_of(dataset.targets);
}

int64_t DataLoader::size() const {
  const DataLoaderOptions& options = shared_->options;
  return shared_->examples / options.batch_size +
         (!options.drop_last && shared_->examples % options.batch_size != 0);
}

int64_t DataLoader::epoch() const { return shared_->epoch; }

void DataLoader::set_epoch(int64_t epoch) const {
  shared_->epoch = epoch;
  shared_->position = 0;
  shared_->open = nullptr;
}

DataLoader::Iterator DataLoader::begin() const {
  if (shared_->open != nullptr) set_epoch(epoch() + 1);  // the last pass is still under way
  if (shared_->ranks) shared_->expect_same_pass();
  Iterator first;
  first.pass_ = std::make_shared<Pass>(shared_);
  shared_->open = first.pass_.get();
  first.pass_->fetch();
  return first;
}

Dataset DataLoader::Iterator::operator*() const { return pass_->current; }

DataLoader::Iterator& DataLoader::Iterator::operator++() {
  pass_->start += pass_->size_at(pass_->start);
  pass_->fetch();
  return *this;
}

bool DataLoader::Iterator::operator==(std::default_sentinel_t) const { return pass_->start >= pass_->stop; }

State DataLoader::state() const {
  State state;
  const auto loader = shared_;
  state.add(
      "examples", [=] { return Tensor::scalar(loader->examples); },
      [=](const Tensor& count) {
        if (count.item<int64_t>() != loader->examples)
          fail("it was saved for {} examples, but there are {}", count.item<int64_t>(), loader->examples);
      });
  state.add("seed", std::shared_ptr<uint64_t>(loader, &loader->options.seed));
  state.add(
      "epoch", [=] { return Tensor::scalar(loader->epoch); },
      [=](const Tensor& epoch) { loader->epoch = within(epoch, INT64_MAX - 1); });
  state.add(
      "position", [=] { return Tensor::scalar(loader->position); },
      [=](const Tensor& position) {
        loader->position = within(position, loader->examples);
        loader->open = nullptr;
      });
  return state;
}

}  // namespace weft::data
