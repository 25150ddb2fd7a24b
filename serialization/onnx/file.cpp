#include <lamina/framework/core/fail.h>
#include <lamina/serialization/atomic_file.h>
#include <lamina/serialization/byte_reader.h>
#include <lamina/serialization/onnx/external_data.h>
#include <lamina/serialization/onnx/file.h>

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <lamina_onnx.pb.h>

#include <algorithm>

namespace lamina::onnx {
namespace {

namespace protobuf = google::protobuf;
using schema::AttributeProto;
using schema::TensorProto;

/// Two bytes of a file can ask for a message of hundreds, so messages live in an arena with a budget.
class Parser {
public:
    explicit Parser(const Path& path) : reader_(ByteReader::open(path)), arena_(budgeted(stored_size(path))) {}

    template <class Message>
    Message& parse() {
        Message& message = *Message::default_instance().New(&arena_);
        protobuf::io::CopyingInputStreamAdaptor stream(&reader_, 1 << 16);
        if (!message.ParseFromZeroCopyStream(&stream))
            fail("this is not an ONNX file, or it is damaged or truncated; export, copy or download it again");
        return message;
    }

private:
    struct Stream : protobuf::io::CopyingInputStream {
        explicit Stream(ByteReader reader) : bytes(std::move(reader)) {}
        int Read(void* buffer, int size) override {
            return static_cast<int>(bytes.fill(static_cast<char*>(buffer), size));
        }
        ByteReader bytes;
    };

    static protobuf::ArenaOptions budgeted(Index file_bytes) {
        thread_local Index budget = 0;
        budget = 8 * file_bytes + (Index{256} << 20U);
        protobuf::ArenaOptions options;
        options.block_alloc = [](size_t bytes) {
            budget -= static_cast<Index>(bytes);
            if (budget < 0) fail("the file is damaged: it lists far more entries than a model of its size has");
            return ::operator new(bytes);
        };
        options.block_dealloc = [](void* block, size_t /*bytes*/) { ::operator delete(block); };
        return options;
    }

    Stream reader_;
    protobuf::Arena arena_;
};

template <class Entries>
std::map<std::string, std::string> read_entries(const Entries& entries) {
    std::map<std::string, std::string> result;
    for (const auto& entry : entries) result[entry.key()] = entry.value();
    return result;
}

/// The list of numbers that holds the tensor's type when there are no raw bytes.
TensorView listed_values(const TensorProto& tensor, DataType type) {
    const auto view = [](const auto& list) { return TensorView::of(list.data(), {list.size()}); };
    switch (type) {
        case DataType::F32: return view(tensor.float_data());
        case DataType::F64: return view(tensor.double_data());
        case DataType::I64: return view(tensor.int64_data());
        case DataType::U32:
        case DataType::U64: return view(tensor.uint64_data());
        default: return view(tensor.int32_data());
    }
}

Tensor read_values(TensorProto& tensor, DataType type, ExternalData& external) {
    const Shape shape(Integers(tensor.dims().begin(), tensor.dims().end()));
    if (tensor.data_location() == TensorProto::EXTERNAL)
        return external.read(read_entries(tensor.external_data()), shape, type);

    if (tensor.has_raw_data()) {
        const std::string bytes = std::move(*tensor.mutable_raw_data());  // Frees each as soon as it is copied.
        if (std::ssize(bytes) != shape.size() * size_of(type))
            fail("its shape {} takes {} bytes, but it has {}", to_string(shape), shape.size() * size_of(type),
                 bytes.size());
        Tensor values = Tensor::uninitialized(shape, type);
        load_bytes(values, std::as_bytes(std::span(bytes)));
        return values;
    }
    const TensorView listed = listed_values(tensor, type);
    if (listed.size() != shape.size())
        fail("its shape {} takes {} values, but it has {}", to_string(shape), shape.size(), listed.size());
    const bool lists_bits = type == DataType::F16 || type == DataType::BF16;
    Tensor values = Tensor::copy_of(listed.reshaped(shape), lists_bits ? DataType::U16 : type);
    values.type = type;
    return values;
}

Array read_array(TensorProto& tensor, ExternalData& external) {
    return within(fmt::format("tensor {:?}", tensor.name()), [&] {
        const std::optional<DataType> type = type_of_code(tensor.data_type());
        if (!type)
            fail(
                "its type, ONNX's number {}, is not supported; Lamina reads floats of 16 to 64 bits, integers of 8 "
                "to 64, and booleans",
                tensor.data_type());
        return Array{read_values(tensor, *type, external), tensor.data_type() == bool_code};
    });
}

Attribute read_attribute(AttributeProto& attribute, ExternalData& external) {
    switch (attribute.type()) {
        case AttributeProto::INT: return Index{attribute.i()};
        case AttributeProto::FLOAT: return attribute.f();
        case AttributeProto::STRING: return attribute.s();
        case AttributeProto::INTS: return Integers(attribute.ints().begin(), attribute.ints().end());
        case AttributeProto::FLOATS: return std::vector<float>(attribute.floats().begin(), attribute.floats().end());
        case AttributeProto::STRINGS:
            return std::vector<std::string>(attribute.strings().begin(), attribute.strings().end());
        case AttributeProto::TENSOR: return read_array(*attribute.mutable_t(), external);
        default: return {};
    }
}

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

Node read_node(schema::NodeProto& node, ExternalData& external) {
    Node result{.type = node.op_type(),
                .inputs = {node.input().begin(), node.input().end()},
                .outputs = {node.output().begin(), node.output().end()},
                .name = node.name(),
                .domain = is_standard(node.domain()) ? "" : node.domain()};
    for (AttributeProto& attribute : *node.mutable_attribute())
        if (!result.attributes.emplace(attribute.name(), read_attribute(attribute, external)).second)
            fail("node {:?} has the attribute {:?} twice", node.name(), attribute.name());
    return result;
}

Port read_port(const schema::ValueInfoProto& port) {
    const auto& tensor = port.type().tensor_type();
    Port result{port.name(), type_of_code(tensor.elem_type()), std::nullopt, tensor.elem_type() == bool_code};
    if (!tensor.has_shape()) return result;
    std::vector<Dimension>& shape = result.shape.emplace();
    for (const auto& axis : tensor.shape().dim()) {
        shape.push_back({.name = axis.dim_param()});
        if (axis.has_dim_value() && axis.dim_value() >= 0) shape.back().size = axis.dim_value();
    }
    return result;
}

int element_code(DataType type, bool is_bool) { return static_cast<int>(is_bool ? bool_code : code_of(type)); }

void write_header(const Array& array, TensorProto& tensor) {
    tensor.mutable_dims()->Add(array.values.shape.begin(), array.values.shape.end());
    tensor.set_data_type(element_code(array.values.type, array.is_bool));
}

void write_array(const Array& array, TensorProto& tensor) {
    write_header(array, tensor);
    tensor.mutable_raw_data()->resize(static_cast<size_t>(array.values.bytes()));
    copy(array.values, {tensor.mutable_raw_data()->data(), array.values.shape, array.values.type});
}

struct AttributeWriter {
    AttributeProto& to;

    AttributeProto& as(AttributeProto::AttributeType type) {
        to.set_type(type);
        return to;
    }

    void operator()(std::monostate /*nothing*/) { fail("the attribute {:?} has no value", to.name()); }
    void operator()(Index value) { as(AttributeProto::INT).set_i(value); }
    void operator()(float value) { as(AttributeProto::FLOAT).set_f(value); }
    void operator()(const std::string& value) { as(AttributeProto::STRING).set_s(value); }
    void operator()(const Array& value) { write_array(value, *as(AttributeProto::TENSOR).mutable_t()); }
    void operator()(const Integers& list) { as(AttributeProto::INTS).mutable_ints()->Add(list.begin(), list.end()); }
    void operator()(const std::vector<float>& list) {
        as(AttributeProto::FLOATS).mutable_floats()->Add(list.begin(), list.end());
    }
    void operator()(const std::vector<std::string>& list) {
        as(AttributeProto::STRINGS).mutable_strings()->Add(list.begin(), list.end());
    }
};

void write_node(const Node& node, schema::NodeProto& to) {
    to.set_op_type(node.type);
    if (!node.name.empty()) to.set_name(node.name);
    if (!node.domain.empty()) to.set_domain(node.domain);
    to.mutable_input()->Add(node.inputs.begin(), node.inputs.end());
    to.mutable_output()->Add(node.outputs.begin(), node.outputs.end());
    for (const auto& [name, value] : node.attributes) {
        AttributeProto& attribute = *to.add_attribute();
        attribute.set_name(name);
        std::visit(AttributeWriter{attribute}, value);
    }
}

void write_port(const Port& port, schema::ValueInfoProto& to) {
    to.set_name(port.name);
    auto& tensor = *to.mutable_type()->mutable_tensor_type();
    if (port.type) tensor.set_elem_type(element_code(*port.type, port.is_bool));
    if (!port.shape) return;
    auto& shape = *tensor.mutable_shape();
    for (const Dimension& dimension : *port.shape) {
        auto& axis = *shape.add_dim();
        if (dimension.size)
            axis.set_dim_value(*dimension.size);
        else if (!dimension.name.empty())
            axis.set_dim_param(dimension.name);
    }
}

void write_entry(const std::string& key, const std::string& value, schema::StringStringEntryProto& entry) {
    entry.set_key(key);
    entry.set_value(value);
}

/// Small ones stay in the model, because runtimes need shapes and axes before they load the rest.
void write_initializers_apart(const Path& path, const Graph& graph, schema::GraphProto& to) {
    write_atomically(path, [&](const ByteWriter& file) {
        Index offset = 0;
        for (const auto& [name, array] : graph.initializers) {
            TensorProto& tensor = *to.add_initializer();
            tensor.set_name(name);
            if (array.values.bytes() < 1024) {
                write_array(array, tensor);
                continue;
            }
            write_header(array, tensor);
            tensor.set_data_location(TensorProto::EXTERNAL);
            write_entry("location", path.filename().string(), *tensor.add_external_data());
            write_entry("offset", std::to_string(offset), *tensor.add_external_data());
            write_entry("length", std::to_string(array.values.bytes()), *tensor.add_external_data());
            file.write(array.values);
            offset += array.values.bytes();
        }
    });
}

/// The first version of the format that goes with an opset.
int format_for(Index opset) {
    constexpr std::array<Index, 4> first_opsets{15, 19, 21, 23};
    return 7 + static_cast<int>(std::ranges::upper_bound(first_opsets, opset) - first_opsets.begin());
}

}  // namespace

Graph read_graph(const Path& path) {
    Parser parser(path);
    auto& model = parser.parse<schema::ModelProto>();
    if (!model.has_ir_version() || !model.has_graph())
        fail("this is not an ONNX model, or it is empty or truncated; export, copy or download it again");
    schema::GraphProto& stored = *model.mutable_graph();
    if (stored.sparse_initializer_size() > 0) fail("sparse initializers are not supported; store them densely");

    ExternalData external(path);
    Graph graph{.metadata = read_entries(model.metadata_props()), .name = stored.name()};
    for (const auto& opset : model.opset_import())
        if (is_standard(opset.domain())) graph.opset = opset.version();
    for (TensorProto& tensor : *stored.mutable_initializer())
        if (!graph.initializers.emplace(tensor.name(), read_array(tensor, external)).second)
            fail("there are two tensors named {:?}", tensor.name());
    // Older files list their weights as inputs too.
    for (const auto& port : stored.input())
        if (!graph.initializers.contains(port.name())) graph.inputs.push_back(read_port(port));
    for (const auto& port : stored.output()) graph.outputs.push_back(read_port(port));
    for (schema::NodeProto& node : *stored.mutable_node()) graph.nodes.push_back(read_node(node, external));
    return graph;
}

Array read_array(const Path& path) {
    ExternalData external(path);
    return read_array(Parser(path).parse<TensorProto>(), external);
}

void write_graph(const Path& path, const Graph& graph, Index max_inline_bytes) {
    schema::ModelProto model;
    model.set_ir_version(format_for(graph.opset));
    model.set_producer_name("Lamina");
    model.add_opset_import()->set_version(graph.opset);
    for (const auto& [key, value] : graph.metadata) write_entry(key, value, *model.add_metadata_props());

    schema::GraphProto& stored = *model.mutable_graph();
    stored.set_name(graph.name);
    for (const Port& port : graph.inputs) write_port(port, *stored.add_input());
    for (const Port& port : graph.outputs) write_port(port, *stored.add_output());
    for (const Node& node : graph.nodes) write_node(node, *stored.add_node());

    Index bytes = 0;
    for (const auto& named : graph.initializers) bytes += named.second.values.bytes();
    if (bytes > max_inline_bytes) {
        write_initializers_apart(path.string() + ".data", graph, stored);
    } else {
        for (const auto& [name, array] : graph.initializers) {
            TensorProto& tensor = *stored.add_initializer();
            tensor.set_name(name);
            write_array(array, tensor);
        }
    }

    std::string encoded;
    if (!model.SerializeToString(&encoded)) fail("{}: the graph takes more than protobuf's 2 GiB", path.string());
    write_atomically(path, [&](const ByteWriter& file) { file.write(encoded); });
}

}  // namespace lamina::onnx
