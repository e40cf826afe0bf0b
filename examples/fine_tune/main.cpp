// Fine-tunes a text classifier with LoRA on a CSV file's columns "text" and "label", and saves it:
//     fine_tune distilbert-base-uncased examples/fine_tune/reviews.csv sentiment
// Those reviews and their labels were written by a language model.

#include <weft/data.h>
#include <weft/models.h>
#include <weft/nn.h>
#include <weft/optim.h>
#include <weft/weft.h>

#include <iostream>

using namespace weft;

int main(int argc, char** argv) try {
  if (argc != 4) throw Error("usage: fine_tune FOLDER CSV OUTPUT_FOLDER");
  const data::Table table = data::read_csv(argv[2], {.header = true, .text_columns = {"text", "label"}});
  const data::Column& texts = table["text"];
  const models::Model model = models::load(
      argv[1], {.task = models::Task::sequence_classification, .labels = table["label"].categories});
  const nn::LoRA lora(model.backbone(), {.rank = 8, .targets = {"query", "value"}});
  const optim::AdamW optimizer(model.parameters(), {.lr = 1e-3});

  std::vector<text::Encoding> encodings;
  for (const int64_t row : texts.values.span<int64_t>())
    encodings.push_back(
        model.tokenizer().encode(row < 0 ? "" : texts.categories[row], {.max_length = model.max_length()}));
  const text::Batch all = model.tokenizer().pad(encodings);
  const auto train = [&](Value rows, Value labels) {
    const Value ids =
        with_lengths(index_select(all.input_ids, 0, rows), 1, index_select(all.lengths, 0, rows));
    const Value loss = nn::cross_entropy(model(ids), labels);
    optimizer.minimize(loss);
    return loss;
  };
  const auto step = jit(train, {.axes = {{"batch"}, {"batch"}}});

  const data::Dataset examples{evaluate([&] { return arange(table.rows()); }), table["label"].values};
  const data::DataLoader loader(examples, {.batch_size = 8, .shuffle = true});
  model.train();
  for (int epoch = 1; epoch <= 8; ++epoch) {
    double total = 0;
    for (const auto [rows, labels] : loader) total += step(rows, labels).item<double>();
    std::cout << "epoch " << epoch << ": loss " << total / static_cast<double>(loader.size()) << '\n';
  }
  lora.merge();
  model.save(argv[3]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
