// Ranks sentences by how near they are to a query:
//     embed all-MiniLM-L6-v2 "How is cloth made?" "A loom weaves threads." "The ferry is late."

#include <weft/models.h>
#include <weft/weft.h>

#include <iostream>

using namespace weft;

int main(int argc, char** argv) try {
  if (argc < 4) throw Error("usage: embed FOLDER QUERY SENTENCE...");
  const models::Model model = models::load(argv[1], {.task = models::Task::sentence_embedding});
  const std::vector<std::string> texts(argv + 2, argv + argc);
  const text::Batch batch = model.tokenizer().encode_batch(texts, {.max_length = model.max_length()});
  const auto [cosines, order] = jit([&](Value ids, Value lengths) {
    Value vectors = model(with_lengths(ids, 1, lengths));
    vectors /= sqrt(sum(vectors * vectors, 1, /*keepdim=*/true));
    const auto [values, indices] = sort(matmul(slice(vectors, 0, 1), select(vectors, 0, 0)), 0, true);
    return std::pair{values, indices};
  })(batch.input_ids, batch.lengths);
  for (int64_t i = 0; i < order.size(); ++i)
    std::cout << cosines.span<float>()[i] << '\t' << texts[1 + order.span<int64_t>()[i]] << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
