#include <lamina/cuda/kernels/dense_network.h>
#include <lamina/framework/kernel/pointwise_chain.h>
#include <lamina/framework/objective/criterion.h>
#include <lamina/framework/objective/optimizer.h>
#include <lamina/framework/workspace/back_propagation.h>
#include <lamina/framework/workspace/feed.h>
#include <lamina/operators/linear/product_op.h>
#include <lamina/operators/losses/cross_entropy_op.h>
#include <lamina/operators/rearrangement/reshape_op.h>

#include <algorithm>

namespace lamina::cuda {
namespace {

using Formulas = DenseFormulas;

bool is_random(const Node& node) { return node.op->is_random(); }

/// Where `part` starts in `whole`, if it lies there.
std::optional<Index> offset_in(const TensorView& whole, const TensorView& part) {
    const auto bytes = std::bit_cast<Index>(part.data) - std::bit_cast<Index>(whole.data);
    return bytes >= 0 && bytes < whole.bytes() ? std::optional(bytes / size_of(whole.type)) : std::nullopt;
}

/// Reads a job's nodes in order. Each step returns whether they are still of the right kind.
class Reader {
public:
    explicit Reader(const WholeStepJob& job)
        : job_(job), plan_(job.plan), rest_(job.nodes.first(job.nodes.size() - 1)) {}

    std::optional<DenseNetwork> read() && {
        const PlanRequest& request = job_.request;
        const Optimizer* optimizer = request.backward->optimizer();
        if (!optimizer || optimizer->needs_other_gradients() || !is_one_chain()) return std::nullopt;

        network_.batch_size = request.batch_size;
        network_.type = job_.inputs.front()->type;
        network_.is_random = std::ranges::any_of(job_.nodes, is_random);
        if (!read_entry()) return std::nullopt;
        while (!rest_.empty())
            if (!read_layer()) return std::nullopt;
        if (network_.layers.empty() || !read_loss()) return std::nullopt;
        return read_rules(optimizer->sweeps()) ? std::optional(std::move(network_)) : std::nullopt;
    }

private:
    [[nodiscard]] bool is_one_chain() const {
        TensorRef value = job_.inputs.front();
        for (const Node& node : rest_) {
            if (node.inputs.size() != 1 || node.input() != value) return false;
            value = node.output();
        }
        return job_.inputs.size() == 1 && job_.nodes.back().input() == value;
    }

    /// A value that the kernel holds in a register, and so does not round.
    TensorRef held(const TensorView& like) { return plan_.tensor(like.shape, Element::Wide); }

    /// Of the nodes, with `input` in place of the first one's.
    [[nodiscard]] std::optional<PointwiseChain> chain_of(Nodes nodes, TensorRef input) const {
        if (nodes.empty()) return std::nullopt;
        std::vector<Node> copies(nodes.begin(), nodes.end());
        copies.front().inputs = {input};
        return PointwiseChain(copies, plan_);
    }

    Formulas giving(const Symbol& value, TensorRef given, Sweep sweep) {
        const TensorRef result = held(*given);
        sweep.store(result, value);
        return {SweepProgram(sweep), {.given = given, .returned = result}};
    }

    bool read_entry() {
        take_while(rest_, is<ReshapeOp>);
        const Nodes nodes = take_while(rest_, is_elementwise);
        if (rest_.empty() || plan_.needs_delta(rest_.front().input())) return false;

        const Dataset::Input& data = job_.request.feed->data().inputs.front();
        network_.inputs = data.values;
        network_.input_scale = data.scale;
        network_.draws_inputs = std::ranges::any_of(nodes, is_random);
        const TensorRef input = held(*rest_.front().input());
        const std::optional<PointwiseChain> chain = chain_of(nodes, input);
        network_.entry = giving(chain ? chain->value() : Symbol::element(input), input, Sweep::over(*input));
        return network_.entry.is_self_contained();
    }

    bool read_layer() {
        const Node& product = rest_.front();
        if (!is<ProductOp>(product) || product.op->is_frozen() || product.input()->rows() != network_.batch_size)
            return false;
        rest_ = rest_.subspan(1);
        const Nodes nodes = take_while(rest_, is_elementwise);

        DenseNetwork::Layer& layer = network_.layers.emplace_back();
        layer.inputs = product.input()->columns();
        layer.units = product.output()->columns();
        layer.weights = product.parameter(0);
        layer.operators = types_of({&product, 1 + nodes.size()});
        layer.names = {job_.layer_names[product.layer]};
        for (const Node& node : nodes)
            if (const std::string& name = job_.layer_names[node.layer]; name != layer.names.back())
                layer.names.push_back(name);
        gradients_.push_back({&product.op->gradient(0), network_.layers.size() - 1, std::nullopt});

        const TensorRef value = held(*product.output());
        const TensorRef delta = held(*value);
        std::optional<PointwiseChain> chain = chain_of(nodes, value);
        Sweep sweep = Sweep::over(*value);
        layer.forward = giving(chain ? chain->value() : Symbol::element(value), value, sweep);
        Symbol passed = Symbol::element(delta);
        if (chain)
            if (const std::optional<Symbol> at_first = chain->back_to_first(passed, sweep, plan_, {}))
                passed = chain->first_input_delta(*at_first);
        layer.backward = giving(passed, delta, sweep);
        return layer.forward.is_self_contained() && layer.backward.is_self_contained(value) &&
               read_sums(layer.backward.program);
    }

    bool read_sums(const SweepProgram& backward) {
        const std::vector<size_t> sums = backward.find(Operation::Sum);
        for (const SweepProgram::Store& store : backward.stores) {
            if (store.per_element()) continue;
            const auto sum = std::ranges::find(sums, store.value);
            if (sum == sums.end() || store.kind != Sweep::Store::Kind::Channels) return false;
            gradients_.push_back({store.tensor, network_.layers.size() - 1, sum - sums.begin()});
        }
        return backward.increments.empty();
    }

    bool read_loss() {
        const Node& node = job_.nodes.back();
        const Criterion& criterion = *job_.request.loss;
        const Loss& loss = criterion.losses().front();
        network_.loss = &loss;
        network_.targets = job_.request.feed->data().targets_of(loss, criterion);
        network_.slope = job_.slope;
        network_.cross_entropy = dynamic_cast<const CrossEntropyOp*>(node.op);
        if (network_.cross_entropy) return true;
        if (!is_elementwise(node) || is_random(node) || loss.classifies()) return false;

        const PointwiseChain chain({&node, 1}, plan_);
        Sweep sweep{.size = node.input()->size()};
        sweep.store_channels(held(*node.input()), sum(chain.value()));
        if (loss.has_accuracy()) sweep.store_channels(held(*node.input()), sum(job_.hits));
        network_.pointwise_loss = giving(chain.first_input_delta(job_.slope), node.input(), sweep);
        return network_.pointwise_loss.is_self_contained(node.inputs[1]) &&
               network_.pointwise_loss.program.find(Operation::Channel).empty();
    }

    /// The matrices must be in the first group of parameters, and the vectors in the last.
    bool read_rules(const std::vector<Sweep>& sweeps) {
        if (sweeps.size() > 2) return false;
        const TensorRef matrices = gradients_read_by(sweeps.front());
        const TensorRef vectors = gradients_read_by(sweeps.back());
        if (!matrices || !vectors) return false;
        for (const auto& [tensor, position, sum] : gradients_) {
            const std::optional<Index> parameter = offset_in(sum ? *vectors : *matrices, *tensor);
            if (!parameter) return false;
            if (DenseNetwork::Layer& layer = network_.layers[position]; sum)
                layer.vectors.push_back({*sum, *parameter});
            else
                layer.parameter = *parameter;
        }

        const auto weights = std::ranges::find_if(sweeps.front().stores, [&](const Sweep::Store& store) {
            return offset_in(*store.tensor, *network_.layers.front().weights).has_value();
        });
        if (weights == sweeps.front().stores.end()) return false;
        network_.matrix_rule = giving(weights->value, matrices, sweeps.front());
        if (sweeps.size() == 2) network_.vector_rule = Formulas{SweepProgram(sweeps.back()), {.given = vectors}};
        return true;
    }

    /// The buffer with some of this network's gradients that the sweep reads.
    [[nodiscard]] TensorRef gradients_read_by(const Sweep& sweep) const {
        const SweepProgram program(sweep);
        for (const size_t i : program.find(Operation::Element))
            for (const Gradient& gradient : gradients_)
                if (offset_in(*program.instructions[i].tensor, *gradient.tensor)) return program.instructions[i].tensor;
        return nullptr;
    }

    struct Gradient {
        TensorRef tensor;
        size_t layer;
        std::optional<Index> sum;  ///< For a vector.
    };

    const WholeStepJob& job_;
    PlanBuilder& plan_;
    Nodes rest_;
    DenseNetwork network_;
    std::vector<Gradient> gradients_;
};

}  // namespace

std::optional<DenseNetwork> DenseNetwork::of(const WholeStepJob& job) { return Reader(job).read(); }

}  // namespace lamina::cuda
