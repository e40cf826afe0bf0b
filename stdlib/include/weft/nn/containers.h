#pragma once

#include "weft/nn/module.h"

namespace weft::nn {

/// Layers in a row, named "0", "1", ... unless they are given names.
class Sequential : public Layer {
 public:
  Sequential() = default;
  /// The layers in the order that they run. A lone `Sequential` is copied, not nested.
  template <std::derived_from<Layer> First, std::derived_from<Layer>... Rest>
    requires(sizeof...(Rest) > 0 || !std::derived_from<First, Sequential>)
  explicit Sequential(First first, Rest... rest) {
    append(std::move(first));
    (append(std::move(rest)), ...);
  }

  /// Adds a layer at the end, here and in every copy. A `jit` function that uses it is traced again.
  template <std::derived_from<Layer> Next>
  void append(const std::string& name, Next layer) {
    layers_->push_back(std::make_shared<Next>(child(name, std::move(layer))));
  }
  template <std::derived_from<Layer> Next>
  void append(Next layer) {
    append(std::to_string(size()), std::move(layer));
  }

  /// Puts a layer in the place of the one of that name.
  template <std::derived_from<Layer> Next>
  void replace(const std::string& name, Next layer) {
    (*layers_)[position_of(name)] = std::make_shared<Next>(Module::replace(name, std::move(layer)));
  }

  /// The number of layers.
  size_t size() const { return layers_->size(); }
  /// Throws if there is no such layer.
  const Layer& operator[](size_t position) const;
  Value forward(Value x) const override;

 private:
  using Layers = std::vector<std::shared_ptr<const Layer>>;
  std::shared_ptr<Layers> layers_ = std::make_shared<Layers>();
};

/// Modules of one type, named "0", "1", ...
///
///     nn::ModuleList<Block> blocks = child("blocks", nn::ModuleList<Block>(12, [] { return Block(); }));
///     for (const Block& block : blocks) x = block(x, mask);
template <std::derived_from<Module> Item>
class ModuleList : public Module {
 public:
  ModuleList() = default;
  /// `count` results of `make()`.
  ModuleList(int64_t count, const std::function<Item()>& make) {
    for (int64_t i = 0; i < count; ++i) append(make());
  }

  /// Adds a module at the end, here and in every copy. A `jit` function that uses the list is traced again.
  void append(Item item) { items_->push_back(child(std::to_string(size()), std::move(item))); }

  /// Puts a module in the place of the one of that name, such as "3". Throws if there is none.
  void replace(const std::string& name, Item item) {
    (*items_)[position_of(name)] = Module::replace(name, std::move(item));
  }

  /// The number of modules.
  size_t size() const { return items().size(); }
  /// Throws if there is no such module.
  const Item& operator[](size_t position) const {
    if (position >= size())
      throw Error("ModuleList: there is no module " + std::to_string(position) + " among " +
                  std::to_string(size()));
    return items()[position];
  }
  /// The first module. `append` invalidates iterators and references.
  auto begin() const { return items().begin(); }
  /// Past the last module.
  auto end() const { return items().end(); }

 private:
  const std::vector<Item>& items() const {
    watch_children();
    return *items_;
  }

  std::shared_ptr<std::vector<Item>> items_ = std::make_shared<std::vector<Item>>();
};

}  // namespace weft::nn
