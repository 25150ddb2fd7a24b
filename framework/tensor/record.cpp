#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/spelling.h>
#include <lamina/framework/tensor/base64.h>
#include <lamina/framework/tensor/record.h>

#include <nlohmann/json.hpp>

#include <algorithm>

namespace lamina {
namespace {

TensorView model_of(const TensorRecord& record, Device device = Device::Cpu) {
    return {nullptr, record.shape, record.type, device, record.layout, record.propagates_nan};
}

DataType type_named(const std::string& name) {
    std::vector<std::string> known;
    for (size_t i = 0; i < std::tuple_size_v<ElementTypes>; ++i)
        if (known.emplace_back(to_string(static_cast<DataType>(i))) == name) return static_cast<DataType>(i);
    fail("type: {}", unknown_name_message("value", name, known));
}

/// The keys that are read and written alike. `type` stands in for the record's.
void settings(Fields& fields, TensorRecord& record, std::string& type) {
    fields.required("type", type);
    fields.required("shape", record.shape, non_negative);
    fields.choice("layout", record.layout, {"channels_last", "channels_first"});
    fields.optional("propagates_nan", record.propagates_nan);
}

void check(const TensorRecord& record) {
    if (!std::ranges::equal(record.shape, record.max_shape, std::less_equal{}))
        fail("max_shape: {} does not contain the shape {}", to_string(record.max_shape), to_string(record.shape));
    if (const Index wanted = model_of(record).bytes(); record.bytes && std::ssize(*record.bytes) != wanted)
        fail("data: a {} tensor shaped {} holds {} bytes, not {}", to_string(record.type), to_string(record.shape),
             wanted, record.bytes->size());
}

}  // namespace

TensorRecord TensorRecord::without_values(const TensorView& tensor) {
    return {tensor.shape, tensor.type, tensor.layout, tensor.propagates_nan};
}

TensorRecord TensorRecord::of(const TensorView& tensor) {
    TensorRecord record = without_values(tensor);
    copy(tensor, {record.bytes.emplace(tensor.bytes()).data(), tensor.shape, tensor.type});
    return record;
}

Tensor TensorRecord::build(Device device) const {
    check(*this);
    if (!bytes) return Tensor::zeros_like(model_of(*this, device));
    Tensor tensor = Tensor::uninitialized_like(model_of(*this, device));
    load_bytes(tensor, *bytes);
    return tensor;
}

TensorRecord TensorRecord::from_JSON(const Json& json) {
    TensorRecord record;
    std::string type;
    std::string data;
    Fields fields = Fields::reading(json);
    settings(fields, record, type);
    record.max_shape = record.shape;
    fields.optional("max_shape", record.max_shape, non_negative);
    const Json* strides = fields.child("strides");
    fields.optional("data", data);
    fields.finish();

    record.type = type_named(type);
    if (const Json dense = model_of(record).strides(); strides && *strides != dense)
        fail("strides: tensors are dense, so those of {} must be {}", to_string(record.shape), dense.dump());
    if (json.contains("data")) record.bytes = within("data", [&] { return from_base64(data); });
    check(record);
    return record;
}

Json TensorRecord::to_JSON() const {
    check(*this);
    Json json;
    Fields fields = Fields::writing(json);
    TensorRecord described = without_values(model_of(*this));
    std::string type_name(to_string(type));
    settings(fields, described, type_name);
    json["max_shape"] = std::vector(max_shape.begin(), max_shape.end());
    json["strides"] = model_of(*this).strides();
    if (bytes) json["data"] = to_base64(*bytes);
    return json;
}

}  // namespace lamina
