#pragma once

// The parts of the metadata that steps of every version have.

#include "metadata_generated.h"
#include "weft/runtime/artifact.h"
#include "weft/runtime/fail.h"

namespace weft::artifact {

/// FlatBuffers' verifier checks the alignment of a vector's length, but not of wider elements.
template <class Element, class T>
void expect_aligned(const flatbuffers::Vector<T>* items) {
  if (items->size() > 0 && reinterpret_cast<uintptr_t>(items->Data()) % alignof(Element) != 0)
    fail("invalid artifact: the metadata is misaligned");
}

template <std::integral T>
std::vector<T> decode(const flatbuffers::Vector<T>* numbers) {
  expect_aligned<T>(numbers);
  return {numbers->begin(), numbers->end()};
}

inline Operand decode(const metadata::Operand* operand) {
  return {static_cast<Space>(operand->space()), operand->index(), operand->offset(), operand->bytes()};
}

}  // namespace weft::artifact
