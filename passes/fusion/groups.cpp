// Roots share a kernel if they fit one domain and each reads of the others only the element that the kernel
// has in hand at that moment. Each root in turn tries to join those that it reads, and then those that read
// the same.

#include "fusion/groups.h"

#include <llvm/ADT/TypeSwitch.h>

#include "fusion/acyclic_graph.h"
#include "weft/ir/collectives.h"
#include "weft/ir/column_sum.h"
#include "weft/ir/index_map.h"
#include "weft/ir/traversal.h"

namespace weft::passes {

using namespace ir;

namespace {

// LLVM's time grows faster than a kernel's size, and one this large is far from waiting for memory.
constexpr int max_kernel_ops = 256;
// Below this many elements a kernel takes about as long to start as to run.
constexpr int64_t tiny_size = 4096;
// From this many on, a second pass over them costs a GPU more than a launch.
constexpr int64_t large_size = 1 << 20;
// A block goes through the rows of its piece in turn, and a thread keeps its part of each sum in registers.
constexpr int64_t max_piece = 64, max_column_sums = 4;

KernelKind kind_of(mlir::Operation* root) {
  if (has<trait::Update>(root)) return KernelKind::update;
  if (has<trait::Contracts>(root)) return KernelKind::contraction;
  return llvm::TypeSwitch<mlir::Operation*, KernelKind>(root)
      .Case([](ReduceOp) { return KernelKind::reduction; })
      .Case([](AttentionOp) { return KernelKind::attention; })
      .Case([](AttentionGradientOp) { return KernelKind::attention_gradient; })
      .Case([](RecurrenceOp) { return KernelKind::recurrence; })
      .Case([](ArgsortOp) { return KernelKind::sort; })
      .Case([](TreeEnsembleOp) { return KernelKind::trees; })
      .Default(KernelKind::map);
}

/// The value whose elements a root's kernel visits.
mlir::Value visited_by(mlir::Operation* root) {
  return llvm::isa<ReduceOp, CheckOp>(root) ? root->getOperand(0) : root->getResult(0);
}

/// Whether a kernel of this kind is built around one op, and takes only what follows that element by element.
bool has_epilogue(std::optional<KernelKind> kind) {
  return kind == KernelKind::contraction || kind == KernelKind::attention;
}

bool only_assigns(mlir::Operation* op) {
  return llvm::isa<AssignOp>(op) ||
         (llvm::isa<ReshapeOp>(op) && llvm::all_of(op->getUsers(), llvm::IsaPred<AssignOp>));
}

struct Member {
  mlir::Operation* op;
  llvm::SmallSetVector<mlir::Value, 4> reads;  ///< roots and other values in memory
  int cluster;
};

struct Cluster {
  std::vector<int> members;
  std::optional<KernelKind> kind;
  Domain domain{1};
  int ops = 0;
  bool has_check = false;
  int awaited = -1;  ///< the last member that it needs, by any path, and that involves other ranks
};

class Grouper {
 public:
  Grouper(const Roots& roots, bool merge, size_t max_operands)
      : roots_(roots), merge_(merge), max_operands_(max_operands) {}

  void add(mlir::Operation* op) {
    const int id = graph_.add_node();
    Member member{op, {}, id};
    Cluster cluster{{id}};
    if (roots_.contains(op)) {
      if (has<trait::Update>(op)) member.reads.insert(op->getOperand(0));
      cluster.ops = 1 + dependency_order(op->getOperands(), [&](mlir::Value value) {
                          return roots_.is_inlined(value) || (member.reads.insert(value), false);
                        }).size();
      cluster.kind = kind_of(op);
      cluster.has_check = llvm::isa<CheckOp>(op);
      cluster.domain = Domain::of(op);
    } else {
      member.reads.insert_range(dependencies(op));
    }
    for (mlir::Value value : member.reads) {
      const Member* source = producer(value);
      if (source == nullptr) continue;
      graph_.add_edge(source->cluster, id);
      cluster.awaited = std::max(cluster.awaited, clusters_[source->cluster].awaited);
    }
    if (involves_others(op)) {
      if (last_collective_ >= 0) graph_.add_edge(last_collective_, id);
      cluster.awaited = last_collective_ = id;
    }
    ids_[op] = id;
    members_.push_back(std::move(member));
    clusters_.push_back(std::move(cluster));
    if (merge_ && roots_.contains(op)) grow(id, /*is_last_turn=*/false);
    if (merge_ && roots_.is_only_for_gpu() && llvm::isa<AttentionOp>(op)) join_cache_updates(members_[id]);
  }

  std::vector<Group> finish() {
    for (const int id : postponed_) grow(id, /*is_last_turn=*/true);
    if (merge_ && roots_.is_only_for_gpu()) join_column_sums();
    if (merge_) join_last_kernels();
    llvm::DenseSet<mlir::Value> stored;
    for (const Member& member : members_)
      for (mlir::Value value : member.reads)
        if (const Member* source = producer(value); source && source->cluster != member.cluster)
          stored.insert(value);

    std::vector<int> order;
    for (int id = 0; id < std::ssize(clusters_); ++id)
      if (!clusters_[id].members.empty()) order.push_back(id);
    llvm::sort(order, [&](int a, int b) { return graph_.rank(a) < graph_.rank(b); });

    std::vector<Group> groups;
    for (int id : order) {
      Group& group = groups.emplace_back(Group{{}, clusters_[id].kind});
      for (int member : clusters_[id].members) {
        mlir::Operation* op = members_[member].op;
        group.members.push_back(op);
        for (mlir::Value result : op->getResults())
          if (stored.contains(result)) group.results.push_back(result);
        for (mlir::Value value : members_[member].reads)
          if (const char* reason = refusals_.lookup({member, value});
              reason && producer(value)->cluster != id)
            group.refusals.emplace_back(value, reason);
      }
    }
    return groups;
  }

 private:
  const Member* producer(mlir::Value value) const {
    const auto found = ids_.find(value.getDefiningOp());
    return found == ids_.end() ? nullptr : &members_[found->second];
  }

  /// On a GPU, small kernels merge with each other last. Otherwise one may come to lie between two large
  /// ones, as a loss does between its softmax and the gradient of that.
  bool is_small(int cluster) const {
    return roots_.is_for_gpu() && clusters_[cluster].domain.size() < large_size;
  }

  void grow(int id, bool is_last_turn) {
    const Member& member = members_[id];
    const bool waits = !is_last_turn && is_small(member.cluster);
    if (waits) postponed_.push_back(id);
    for (mlir::Value value : member.reads)
      if (const Member* source = producer(value);
          source && roots_.contains(source->op) && !(waits && is_small(source->cluster)))
        refusals_[{id, value}] = try_merge(source->cluster, member.cluster);
    if (waits) return;

    // Siblings save a pass over a value that both read, and scalars a launch.
    const int64_t size = size_of(visited_by(member.op));
    const auto join = [&](int& sibling) {
      const int other = members_[std::exchange(sibling, id)].cluster;
      const auto kind = clusters_[other].kind, own = clusters_[member.cluster].kind;
      if (!has_epilogue(kind) && !has_epilogue(own) && (kind == own || size <= tiny_size))
        try_merge(other, member.cluster);
    };
    for (mlir::Value value : member.reads)
      if (size_of(value) == size || clusters_[member.cluster].has_check)
        join(last_readers_.try_emplace(value, id).first->second);
    if (size == 1) join(last_readers_.try_emplace(mlir::Value(), id).first->second);
  }

  /// Moves sums of columns into the kernel that reduces the rows of the same matrix, which saves a pass over
  /// it.
  void join_column_sums() {
    llvm::DenseMap<mlir::Value, llvm::SmallSetVector<int, 4>>
        touching;  // the members that make or read a value
    for (auto [id, member] : llvm::enumerate(members_)) {
      if (clusters_[member.cluster].kind != KernelKind::reduction) continue;
      for (const mlir::Value value : member.reads) touching[value].insert(id);
      for (const mlir::Value value : member.op->getResults()) touching[value].insert(id);
    }
    for (const Member& member : members_) {
      const std::optional<ColumnSum> sum = ColumnSum::of(member.op);
      if (!sum || sum->pieces == 1 || sum->piece > max_piece) continue;
      for (const mlir::Value value : member.reads)
        if (size_of(value) == size_of(member.op->getOperand(0)))
          for (const int other : touching[value])
            try_column_sums(members_[other].cluster, member.cluster, *sum);
    }
  }

  void try_column_sums(int a, int b, const ColumnSum& sum) {
    const Cluster &rows = clusters_[a], &columns = clusters_[b];
    if (a == b || !rows.domain.matches(Domain({sum.pieces * sum.piece, sum.columns}, 1)) ||
        rows.domain.matches(columns.domain) || rows.awaited != columns.awaited ||
        rows.ops + columns.ops > max_kernel_ops || operands_of(rows, columns) > max_operands_ ||
        columns.has_check)
      return;
    // Their totals are complete only at the end, so nothing in the kernel may read one.
    llvm::SmallVector<mlir::Operation*> sums;
    for (const int id : llvm::concat<const int>(rows.members, columns.members)) {
      mlir::Operation* op = members_[id].op;
      const std::optional<ColumnSum> own = ColumnSum::of(op);
      if (own && own->piece == sum.piece && own->columns == sum.columns)
        sums.push_back(op);
      else if (op->hasAttr(column_sum_marker) ||
               (members_[id].cluster == b &&
                (llvm::isa<ReduceOp>(op) || size_of(op->getResult(0)) != rows.domain.size())))
        return;
    }
    for (const int id : llvm::concat<const int>(rows.members, columns.members))
      for (const mlir::Value value : members_[id].reads)
        if (llvm::is_contained(sums, value.getDefiningOp())) return;
    if (std::ssize(sums) > max_column_sums || !reads_in_step(rows, b, rows.domain) ||
        !reads_in_step(columns, a, rows.domain) || !merge(a, b))
      return;
    for (mlir::Operation* op : sums) op->setAttr(column_sum_marker, mlir::UnitAttr::get(op->getContext()));
  }

  /// The keys and the values that attention reads from a cache are written by one kernel.
  void join_cache_updates(const Member& attention) {
    const auto updates = llvm::filter_to_vector(attention.reads, [&](mlir::Value value) {
      return value.getDefiningOp<DynamicUpdateOp>() && producer(value) != nullptr;
    });
    if (updates.size() != 2) return;
    const Member &a = *producer(updates[0]), &b = *producer(updates[1]);
    const auto reads_from = [](const Member& reader, const Member& other) {
      return reader.reads.contains(other.op->getOperand(0)) || reader.reads.contains(other.op->getResult(0));
    };
    const Cluster &first = clusters_[a.cluster], &second = clusters_[b.cluster];
    if (size_of(a.op->getOperand(2)) == size_of(b.op->getOperand(2)) && !reads_from(a, b) &&
        !reads_from(b, a) && first.members.size() == 1 && second.members.size() == 1 &&
        first.awaited == second.awaited && operands_of(first, second) <= max_operands_)
      merge(a.cluster, b.cluster);
  }

  /// Small kernels of one size that only give variables their new values, as an optimiser's do, share a
  /// launch.
  void join_last_kernels() {
    llvm::DenseSet<int> awaited;
    for (const Member& member : members_)
      for (const mlir::Value value : member.reads)
        if (const Member* source = producer(value);
            source && source->cluster != member.cluster && !only_assigns(member.op))
          awaited.insert(source->cluster);
    std::map<std::tuple<KernelKind, int64_t, int64_t>, int> latest;  // member
    for (int id = 0; id < std::ssize(clusters_); ++id) {
      const auto& [members, kind, domain, ops, has_check, waits_for] = clusters_[id];
      const auto sums_columns = [&](int member) { return members_[member].op->hasAttr(column_sum_marker); };
      if (members.empty() || llvm::any_of(members, sums_columns) || !is_small(id) || has_check ||
          awaited.contains(id) || (kind != KernelKind::map && kind != KernelKind::reduction))
        continue;
      const int member = members.front();
      const auto [entry, is_first] =
          latest.try_emplace({kind.value_or(KernelKind::map), domain.rows(), domain.columns()}, member);
      if (!is_first && try_merge(members_[entry->second].cluster, id) != nullptr) entry->second = member;
    }
  }

  /// Merges two clusters, or says why not.
  const char* try_merge(int a, int b) {
    if (a == b) return nullptr;
    if (clusters_[a].kind == KernelKind::map) std::swap(a, b);
    Cluster &dominant = clusters_[a], &other = clusters_[b];
    const bool rounds = rounds_gradient(other, a);
    if (const char* reason = rounds ? nullptr : conflict(dominant, other)) return reason;
    if (max_operands_ != SIZE_MAX && operands_of(dominant, other) > max_operands_)
      return "the kernel would have too many operands";
    if (!rounds &&
        (!reads_in_step(dominant, b, dominant.domain) || !reads_in_step(other, a, dominant.domain)))
      return has_epilogue(dominant.kind) ? "a matmul takes only what follows it element by element"
                                         : "its elements are needed in another order, or more than once";
    return merge(a, b) ? nullptr : "another kernel has to run between the two";
  }

  /// Unless another kernel has to run between the two.
  bool merge(int a, int b) {
    Cluster &dominant = clusters_[a], &other = clusters_[b];
    if (!graph_.try_merge(a, b)) return false;
    for (int member : other.members) members_[member].cluster = a;
    llvm::append_range(dominant.members, std::exchange(other.members, {}));
    llvm::sort(dominant.members);
    dominant.ops += other.ops;
    dominant.has_check |= other.has_check;
    return true;
  }

  /// Whether a cluster only rounds a result of attention's gradient, which a GPU's kernel can do as it stores
  /// that.
  bool rounds_gradient(const Cluster& cluster, int source) const {
    if (!roots_.is_only_for_gpu() || clusters_[source].kind != KernelKind::attention_gradient ||
        cluster.members.size() != 1)
      return false;
    const Member& member = members_[cluster.members[0]];
    return rounded_product(member.op) == members_[clusters_[source].members[0]].op;
  }

  /// At most, if the two were one.
  size_t operands_of(const Cluster& a, const Cluster& b) const {
    llvm::SmallDenseSet<mlir::Value> values;
    for (const int id : llvm::concat<const int>(a.members, b.members)) {
      values.insert_range(members_[id].reads);
      values.insert_range(members_[id].op->getResults());
    }
    return values.size();
  }

  static const char* conflict(const Cluster& dominant, const Cluster& other) {
    for (const Cluster* cluster : {&dominant, &other})
      if (cluster->kind != KernelKind::map && cluster->kind != KernelKind::reduction &&
          !has_epilogue(cluster->kind))
        return "updates, recurrences, sorts, trees and the gradient of attention run on their own";
    if (dominant.awaited != other.awaited) return "one would have to wait for the other ranks without need";
    if (other.kind == KernelKind::map) {
      if (!dominant.domain.holds(other.domain.size())) return "the two have different numbers of elements";
    } else if (has_epilogue(dominant.kind) || has_epilogue(other.kind)) {
      return "a matmul shares no kernel with another matmul or a reduction";
    } else if (!dominant.domain.matches(other.domain)) {
      return "the two reduce different rows";
    }
    return dominant.ops + other.ops > max_kernel_ops ? "the kernel would be too large" : nullptr;
  }

  /// Whether, within `domain`, the readers need only the elements in hand of the values that `source` makes.
  bool reads_in_step(const Cluster& readers, int source, const Domain& domain) const {
    const auto is_made_by_source = [&](mlir::Value value) {
      return producer(value) && producer(value)->cluster == source;
    };
    for (int id : readers.members) {
      mlir::Operation* op = members_[id].op;
      if (llvm::none_of(members_[id].reads, is_made_by_source)) continue;
      if (has_epilogue(kind_of(op))) return false;
      AccessWalker walker([&](mlir::Value value) { return !roots_.is_inlined(value); });
      const Index position = domain.position(size_of(visited_by(op)));
      if (is_inlinable(op))
        walker.walk_operands(op, position);
      else
        walker.walk({op->getOperand(0), position});
      for (const auto& [value, at] : walker.leaves()) {
        if (!is_made_by_source(value)) continue;
        if (!domain.holds(size_of(value)) || at != domain.position(size_of(value))) return false;
      }
    }
    return true;
  }

  const Roots& roots_;
  bool merge_;
  size_t max_operands_;
  int last_collective_ = -1;
  AcyclicGraph graph_;  // of clusters; each starts with the member of the same number
  std::vector<Member> members_;
  std::vector<int> postponed_;
  std::vector<Cluster> clusters_;
  llvm::DenseMap<mlir::Operation*, int> ids_;
  llvm::DenseMap<mlir::Value, int> last_readers_;  // the null value stands for any scalar
  llvm::DenseMap<std::pair<int, mlir::Value>, const char*> refusals_;
};

}  // namespace

std::vector<Group> find_groups(mlir::Block& block, const Roots& roots, bool merge, size_t max_operands) {
  Grouper grouper(roots, merge, max_operands);
  for (mlir::Operation& op : block)
    if (roots.contains(&op) || roots.is_view(&op) || !is_inlinable(&op)) grouper.add(&op);
  return grouper.finish();
}

}  // namespace weft::passes
