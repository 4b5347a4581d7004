// Made by scripts/signatures.py from onnx 1.24.0. signatures.cpp describes the lines.
R"(Abs 7 1 1 1 3cfe
Abs 13 1 1 1 13cfe
Acos 7 1 1 1 c02
Acos 22 1 1 1 10c02
Acosh 9 1 1 1 c02
Acosh 22 1 1 1 10c02
Add 7 2 1 1 3cc2 3cc2
Add 13 2 1 1 13cc2 13cc2
Add 14 2 1 1 13cfe 13cfe
AffineGrid 20 2 1 1 10c02 80 align_corners:2
And 7 2 1 1 200 200
ArgMax 7 1 1 1 3cfe axis:2 keepdims:2
ArgMax 12 1 1 1 3cfe axis:2 keepdims:2 select_last_index:2
ArgMax 13 1 1 1 13cfe axis:2 keepdims:2 select_last_index:2
ArgMin 7 1 1 1 3cfe axis:2 keepdims:2
ArgMin 12 1 1 1 3cfe axis:2 keepdims:2 select_last_index:2
ArgMin 13 1 1 1 13cfe axis:2 keepdims:2 select_last_index:2
Asin 7 1 1 1 c02
Asin 22 1 1 1 10c02
Asinh 9 1 1 1 c02
Asinh 22 1 1 1 10c02
Atan 7 1 1 1 c02
Atan 22 1 1 1 10c02
Atanh 9 1 1 1 c02
Atanh 22 1 1 1 10c02
Attention 23 3 1 4 10c02 10c02 10c02 13efe? 10c02? 10c02? is_causal:2 kv_num_heads:2 q_num_heads:2 qk_matmul_output_mode:2 scale:1 softcap:1 softmax_precision:2
Attention 24 3 1 4 10c02 10c02 10c02 13efe? 10c02? 10c02? 80? is_causal:2 kv_num_heads:2 q_num_heads:2 qk_matmul_output_mode:2 scale:1 softcap:1 softmax_precision:2
Attention 25 3 1 4 10c02 10c02 10c02 13efe? 10c02? 10c02? 80? is_causal:2 kv_num_heads:2 left_window_size:2 q_num_heads:2 qk_matmul_output_mode:2 right_window_size:2 scale:1 softcap:1 softmax_precision:2
AveragePool 7 1 1 1 c02 auto_pad:3 count_include_pad:2 kernel_shape:7! pads:7 strides:7
AveragePool 10 1 1 1 c02 auto_pad:3 ceil_mode:2 count_include_pad:2 kernel_shape:7! pads:7 strides:7
AveragePool 19 1 1 1 c02 auto_pad:3 ceil_mode:2 count_include_pad:2 dilations:7 kernel_shape:7! pads:7 strides:7
AveragePool 22 1 1 1 10c02 auto_pad:3 ceil_mode:2 count_include_pad:2 dilations:7 kernel_shape:7! pads:7 strides:7
BatchNormalization 7 5 1 5 c02 c02 c02 c02 c02 epsilon:1 momentum:1 spatial:2
BatchNormalization 9 5 1 5 c02 c02 c02 c02 c02 epsilon:1 momentum:1
BatchNormalization 14 5 1 3 10c02 10c02 10c02 10c02 10c02 epsilon:1 momentum:1 training_mode:2
Bernoulli 15 1 1 1 c02 dtype:2 seed:1
Bernoulli 22 1 1 1 10c02 dtype:2 seed:1
BitCast 26 1 1 1 7fffefe to:2!
BitShift 11 2 1 1 3014 3014 direction:3!
BitShift 28 2 1 1 30fc 30fc direction:3!
BitwiseAnd 18 2 1 1 30fc 30fc
BitwiseNot 18 1 1 1 30fc
BitwiseOr 18 2 1 1 30fc 30fc
BitwiseXor 18 2 1 1 30fc 30fc
BlackmanWindow 17 1 1 1 c0 output_datatype:2 periodic:2
Cast 7 1 1 1 3efe to:2!
Cast 9 1 1 1 3ffe to:2!
Cast 13 1 1 1 13ffe to:2!
Cast 19 1 1 1 1f3ffe saturate:2 to:2!
Cast 21 1 1 1 7f3ffe saturate:2 to:2!
Cast 23 1 1 1 ff3ffe saturate:2 to:2!
Cast 24 1 1 1 1ff3ffe round_mode:3 saturate:2 to:2!
Cast 25 1 1 1 7ff3ffe round_mode:3 saturate:2 to:2!
Cast 28 1 1 1 1fff3ffe round_mode:3 saturate:2 to:2!
CastLike 15 2 1 1 13ffe 13ffe
CastLike 19 2 1 1 1f3ffe 1f3ffe saturate:2
CastLike 21 2 1 1 7f3ffe 7f3ffe saturate:2
CastLike 23 2 1 1 ff3ffe ff3ffe saturate:2
CastLike 24 2 1 1 1ff3ffe 1ff3ffe round_mode:3 saturate:2
CastLike 25 2 1 1 7ff3ffe 7ff3ffe round_mode:3 saturate:2
CausalConvWithState 27 2 2 2 10402 10402 10402? 10402? activation:3
CausalConvWithState 29 2 2 2 10402 10402 10402? 10402? activation:3 dilation:2
Ceil 7 1 1 1 c02
Ceil 13 1 1 1 10c02
Celu 12 1 1 1 2 alpha:1
Celu 28 1 1 1 10c02 alpha:1
CenterCropPad 18 2 1 1 1fffe c0 axes:7
Clip 7 1 1 1 c02 max:1 min:1
Clip 11 1 1 1 c02 c02? c02?
Clip 12 1 1 1 3cfe 3cfe? 3cfe?
Clip 13 1 1 1 13cfe 13cfe? 13cfe?
Col2Im 18 3 1 1 1fffe 80 80 dilations:7 pads:7 strides:7
Compress 9 2 1 1 fffe 200 axis:2
Compress 28 2 1 1 1fffe 200 axis:2
Concat 7 1 1 1 fffe* axis:2!
Concat 13 1 1 1 1fffe* axis:2!
ConcatFromSequence 11 1 1 1 fffe axis:2! new_axis:2
Constant 7 0 1 1 value:4!
Constant 11 0 1 1 sparse_value:11 value:4
Constant 12 0 1 1 sparse_value:11 value:4 value_float:1 value_floats:6 value_int:2 value_ints:7 value_string:3 value_strings:8
ConstantOfShape 9 1 1 1 80 value:4
Conv 7 2 1 1 c02 c02 c02? auto_pad:3 dilations:7 group:2 kernel_shape:7 pads:7 strides:7
Conv 22 2 1 1 10c02 10c02 10c02? auto_pad:3 dilations:7 group:2 kernel_shape:7 pads:7 strides:7
ConvInteger 10 2 1 1 c c c? c? auto_pad:3 dilations:7 group:2 kernel_shape:7 pads:7 strides:7
ConvTranspose 7 2 1 1 c02 c02 c02? auto_pad:3 dilations:7 group:2 kernel_shape:7 output_padding:7 output_shape:7 pads:7 strides:7
ConvTranspose 22 2 1 1 10c02 10c02 10c02? auto_pad:3 dilations:7 group:2 kernel_shape:7 output_padding:7 output_shape:7 pads:7 strides:7
Cos 7 1 1 1 c02
Cos 22 1 1 1 10c02
Cosh 9 1 1 1 c02
Cosh 22 1 1 1 10c02
CumProd 26 2 1 1 13cc2 c0 exclusive:2 reverse:2
CumSum 11 2 1 1 38c2 c0 exclusive:2 reverse:2
CumSum 14 2 1 1 13cc2 c0 exclusive:2 reverse:2
DFT 17 1 1 1 10c02 c0? axis:2 inverse:2 onesided:2
DFT 20 1 1 1 10c02 c0? 80? inverse:2 onesided:2
DeformConv 19 3 1 1 c02 c02 c02 c02? c02? dilations:7 group:2 kernel_shape:7 offset_group:2 pads:7 strides:7
DeformConv 22 3 1 1 10c02 10c02 10c02 10c02? 10c02? dilations:7 group:2 kernel_shape:7 offset_group:2 pads:7 strides:7
DepthToSpace 7 1 1 1 fffe blocksize:2!
DepthToSpace 11 1 1 1 fffe blocksize:2! mode:3
DepthToSpace 13 1 1 1 1fffe blocksize:2! mode:3
DequantizeLinear 10 2 1 1 4c 2 4c?
DequantizeLinear 13 2 1 1 4c 2 4c? axis:2
DequantizeLinear 19 2 1 1 1e004c 10402 1e004c? axis:2
DequantizeLinear 21 2 1 1 7e007c 10402 7e007c? axis:2 block_size:2
DequantizeLinear 23 2 1 1 fe007c 10402 fe007c? axis:2 block_size:2 output_dtype:2
DequantizeLinear 24 2 1 1 fe007c 1010402 fe007c? axis:2 block_size:2 output_dtype:2
DequantizeLinear 25 2 1 1 6fe007c 1010402 6fe007c? axis:2 block_size:2 output_dtype:2
DequantizeLinear 28 2 1 1 1efe007c 1010402 1efe007c? axis:2 block_size:2 output_dtype:2
DequantizePacked 29 1 1 1 4 format:3! output_dtype:2 shape:7!
Det 11 1 1 1 c02
Det 22 1 1 1 10c02
Div 7 2 1 1 3cc2 3cc2
Div 13 2 1 1 13cc2 13cc2
Div 14 2 1 1 13cfe 13cfe
Dropout 7 1 1 2 c02 ratio:1
Dropout 12 1 1 2 c02 c02? 200? seed:2
Dropout 13 1 1 2 10c02 c02? 200? seed:2
Dropout 22 1 1 2 1f0c02 1f0c02? 200? seed:2
DynamicQuantizeLinear 11 1 3 3 2
Einsum 12 1 1 1 3cfe* equation:3!
Einsum 28 1 1 1 13cfe* equation:3!
Elu 7 1 1 1 c02 alpha:1
Elu 22 1 1 1 10c02 alpha:1
Equal 7 2 1 1 2c0 2c0
Equal 11 2 1 1 3efe 3efe
Equal 13 2 1 1 13efe 13efe
Equal 19 2 1 1 13ffe 13ffe
Erf 9 1 1 1 3cfe
Erf 13 1 1 1 10c02
Exp 7 1 1 1 c02
Exp 13 1 1 1 10c02
Expand 8 2 1 1 fffe 80
Expand 13 2 1 1 1fffe 80
Expm1 29 1 1 1 10c02
EyeLike 9 1 1 1 3efe dtype:2 k:2
EyeLike 22 1 1 1 13efe dtype:2 k:2
Flatten 7 1 1 1 c02 axis:2
Flatten 9 1 1 1 fffe axis:2
Flatten 13 1 1 1 1fffe axis:2
Flatten 21 1 1 1 7ffffe axis:2
Flatten 23 1 1 1 fffffe axis:2
Flatten 24 1 1 1 1fffffe axis:2
Flatten 25 1 1 1 7fffffe axis:2
Floor 7 1 1 1 c02
Floor 13 1 1 1 10c02
GRU 7 3 0 2 c02 c02 c02 c02? 40? c02? activation_alpha:6 activation_beta:6 activations:8 clip:1 direction:3 hidden_size:2 linear_before_reset:2
GRU 14 3 0 2 c02 c02 c02 c02? 40? c02? activation_alpha:6 activation_beta:6 activations:8 clip:1 direction:3 hidden_size:2 layout:2 linear_before_reset:2
GRU 22 3 0 2 10c02 10c02 10c02 10c02? 40? 10c02? activation_alpha:6 activation_beta:6 activations:8 clip:1 direction:3 hidden_size:2 layout:2 linear_before_reset:2
Gather 7 2 1 1 fffe c0 axis:2
Gather 13 2 1 1 1fffe c0 axis:2
GatherElements 11 2 1 1 fffe c0 axis:2
GatherElements 13 2 1 1 1fffe c0 axis:2
GatherND 11 2 1 1 fffe 80
GatherND 12 2 1 1 fffe 80 batch_dims:2
GatherND 13 2 1 1 1fffe 80 batch_dims:2
GatherND 29 2 1 1 1fffe c0 batch_dims:2
GeGLU 29 2 1 1 10c02 10c02 approximate:3
Gelu 20 1 1 1 10c02 approximate:3
Gemm 7 3 1 1 c02 c02 c02 alpha:1 beta:1 transA:2 transB:2
Gemm 9 3 1 1 3cc2 3cc2 3cc2 alpha:1 beta:1 transA:2 transB:2
Gemm 11 2 1 1 3cc2 3cc2 3cc2? alpha:1 beta:1 transA:2 transB:2
Gemm 13 2 1 1 13cc2 13cc2 13cc2? alpha:1 beta:1 transA:2 transB:2
GlobalAveragePool 7 1 1 1 c02
GlobalAveragePool 22 1 1 1 10c02
GlobalLpPool 7 1 1 1 c02 p:2
GlobalLpPool 22 1 1 1 10c02 p:2
GlobalMaxPool 7 1 1 1 c02
GlobalMaxPool 22 1 1 1 10c02
Greater 7 2 1 1 c02 c02
Greater 9 2 1 1 3cfe 3cfe
Greater 13 2 1 1 13cfe 13cfe
GreaterOrEqual 12 2 1 1 3cfe 3cfe
GreaterOrEqual 16 2 1 1 13cfe 13cfe
GridSample 16 2 1 1 fffe c02 align_corners:2 mode:3 padding_mode:3
GridSample 22 2 1 1 1fffe 10c02 align_corners:2 mode:3 padding_mode:3
GroupNormalization 18 deprecated
GroupNormalization 21 3 1 1 10c02 10c02 10c02 epsilon:1 num_groups:2! stash_type:2
GroupedMatMul 29 3 1 1 10c02 10c02 c0 10c02? transB:2
HammingWindow 17 1 1 1 c0 output_datatype:2 periodic:2
HammingWindow 29 1 1 1 c0 alpha:1 beta:1 output_datatype:2 periodic:2
HannWindow 17 1 1 1 c0 output_datatype:2 periodic:2
HardSigmoid 7 1 1 1 c02 alpha:1 beta:1
HardSigmoid 22 1 1 1 10c02 alpha:1 beta:1
HardSwish 14 1 1 1 c02
HardSwish 22 1 1 1 10c02
Hardmax 7 1 1 1 c02 axis:2
Hardmax 13 1 1 1 10c02 axis:2
Identity 7 1 1 1 fffe
Identity 13 1 1 1 1fffe
Identity 19 1 1 1 1ffffe
Identity 21 1 1 1 7ffffe
Identity 23 1 1 1 fffffe
Identity 24 1 1 1 1fffffe
Identity 25 1 1 1 7fffffe
If 7 1 1 2147483647 200 else_branch:5! then_branch:5!
ImageDecoder 20 1 1 1 4 pixel_format:3
InstanceNormalization 7 3 1 1 c02 c02 c02 epsilon:1
InstanceNormalization 22 3 1 1 10c02 10c02 10c02 epsilon:1
IsInf 10 1 1 1 802 detect_negative:2 detect_positive:2
IsInf 20 1 1 1 1f0c02 detect_negative:2 detect_positive:2
IsNaN 9 1 1 1 c02
IsNaN 13 1 1 1 10c02
IsNaN 20 1 1 1 1f0c02
LRN 7 1 1 1 c02 alpha:1 beta:1 bias:1 size:2!
LRN 13 1 1 1 10c02 alpha:1 beta:1 bias:1 size:2!
LSTM 7 3 0 3 c02 c02 c02 c02? 40? c02? c02? c02? activation_alpha:6 activation_beta:6 activations:8 clip:1 direction:3 hidden_size:2 input_forget:2
LSTM 14 3 0 3 c02 c02 c02 c02? 40? c02? c02? c02? activation_alpha:6 activation_beta:6 activations:8 clip:1 direction:3 hidden_size:2 input_forget:2 layout:2
LSTM 22 3 0 3 10c02 10c02 10c02 10c02? 40? 10c02? 10c02? 10c02? activation_alpha:6 activation_beta:6 activations:8 clip:1 direction:3 hidden_size:2 input_forget:2 layout:2
LayerNormalization 17 2 1 3 10c02 10c02 10c02? axis:2 epsilon:1 stash_type:2
LeakyRelu 7 1 1 1 c02 alpha:1
LeakyRelu 16 1 1 1 10c02 alpha:1
Less 7 2 1 1 c02 c02
Less 9 2 1 1 3cfe 3cfe
Less 13 2 1 1 13cfe 13cfe
LessOrEqual 12 2 1 1 3cfe 3cfe
LessOrEqual 16 2 1 1 13cfe 13cfe
LinearAttention 27 3 2 2 10402 10402 10402 10402? 10402? 10402? chunk_size:2 kv_num_heads:2! q_num_heads:2! scale:1 update_rule:3
LinearAttention 29 3 2 3 10402 10402 10402 10402? 10402? 10402? chunk_size:2 kv_num_heads:2! q_num_heads:2! scale:1 update_rule:3 v_num_heads:2
Log 7 1 1 1 c02
Log 13 1 1 1 10c02
Log1p 29 1 1 1 10c02
LogCumSumExp 29 1 1 1 10c02 axis:2
LogSoftmax 7 1 1 1 c02 axis:2
LogSoftmax 13 1 1 1 10c02 axis:2
Loop 7 3 1 2147483647 80? 200? fffe* body:5!
Loop 11 2 1 2147483647 80? 200? fffe* body:5!
Loop 16 2 1 2147483647 80? 200? 1fffe* body:5!
Loop 19 2 1 2147483647 80? 200? 1ffffe* body:5!
Loop 21 2 1 2147483647 80? 200? 7ffffe* body:5!
Loop 23 2 1 2147483647 80? 200? fffffe* body:5!
Loop 24 2 1 2147483647 80? 200? 1fffffe* body:5!
Loop 25 2 1 2147483647 80? 200? 7fffffe* body:5!
LpNormalization 7 1 1 1 c02 axis:2 p:2
LpNormalization 22 1 1 1 10c02 axis:2 p:2
LpPool 7 1 1 1 c02 auto_pad:3 kernel_shape:7! p:2 pads:7 strides:7
LpPool 18 1 1 1 c02 auto_pad:3 ceil_mode:2 dilations:7 kernel_shape:7! p:2 pads:7 strides:7
LpPool 22 1 1 1 10c02 auto_pad:3 ceil_mode:2 dilations:7 kernel_shape:7! p:2 pads:7 strides:7
MatMul 7 2 1 1 c02 c02
MatMul 9 2 1 1 3cc2 3cc2
MatMul 13 2 1 1 13cc2 13cc2
MatMulInteger 10 2 1 1 c c c? c?
Max 7 1 1 1 c02*
Max 12 1 1 1 3cfe*
Max 13 1 1 1 13cfe*
MaxPool 7 1 1 1 c02 auto_pad:3 kernel_shape:7! pads:7 strides:7
MaxPool 8 1 1 2 c02 auto_pad:3 kernel_shape:7! pads:7 storage_order:2 strides:7
MaxPool 10 1 1 2 c02 auto_pad:3 ceil_mode:2 dilations:7 kernel_shape:7! pads:7 storage_order:2 strides:7
MaxPool 12 1 1 2 c0e auto_pad:3 ceil_mode:2 dilations:7 kernel_shape:7! pads:7 storage_order:2 strides:7
MaxPool 22 1 1 2 10c0e auto_pad:3 ceil_mode:2 dilations:7 kernel_shape:7! pads:7 storage_order:2 strides:7
MaxRoiPool 7 2 1 1 c02 c02 pooled_shape:7! spatial_scale:1
MaxRoiPool 22 2 1 1 10c02 10c02 pooled_shape:7! spatial_scale:1
MaxUnpool 9 2 1 1 c02 80 80? kernel_shape:7! pads:7 strides:7
MaxUnpool 22 2 1 1 10c02 80 80? kernel_shape:7! pads:7 strides:7
Mean 7 1 1 1 c02*
Mean 13 1 1 1 10c02*
MeanVarianceNormalization 9 1 1 1 c02 axes:7
MeanVarianceNormalization 13 1 1 1 10c02 axes:7
MeanVarianceNormalization 29 1 1 1 10c02 axes:7 epsilon:1
MelWeightMatrix 17 5 1 1 c0 c0 c0 10c02 10c02 output_datatype:2
Min 7 1 1 1 c02*
Min 12 1 1 1 3cfe*
Min 13 1 1 1 13cfe*
Mish 18 1 1 1 c02
Mish 22 1 1 1 10c02
Mod 10 2 1 1 3cfe 3cfe fmod:2
Mod 13 2 1 1 13cfe 13cfe fmod:2
Mul 7 2 1 1 3cc2 3cc2
Mul 13 2 1 1 13cc2 13cc2
Mul 14 2 1 1 13cfe 13cfe
Multinomial 7 1 1 1 c02 dtype:2 sample_size:2 seed:1
Multinomial 22 1 1 1 10c02 dtype:2 sample_size:2 seed:1
Neg 7 1 1 1 cea
Neg 13 1 1 1 10cea
NegativeLogLikelihoodLoss 12 2 1 1 c02 c0 c02? ignore_index:2 reduction:3
NegativeLogLikelihoodLoss 22 2 1 1 10c02 c0 10c02? ignore_index:2 reduction:3
NonMaxSuppression 10 2 1 1 2 2 80? 2? 2? center_point_box:2
NonZero 9 1 1 1 fffe
NonZero 13 1 1 1 1fffe
Not 7 1 1 1 200
OneHot 9 3 1 1 3cfe 3cfe fffe axis:2
OneHot 28 3 1 1 3cfe 3cfe 1fffe axis:2
Optional 15 0 1 1 fffe? type:13
Optional 28 0 1 1 1ffffffe? type:13
OptionalGetElement 15 1 1 1 fffe
OptionalGetElement 28 1 1 1 1ffffffe
OptionalHasElement 15 1 1 1 fffe
OptionalHasElement 18 0 1 1 fffe?
OptionalHasElement 28 0 1 1 1ffffffe?
Or 7 2 1 1 200 200
PRelu 7 2 1 1 c02 c02
PRelu 9 2 1 1 3cc2 3cc2
PRelu 16 2 1 1 13cc2 13cc2
Pack 29 1 1 1 4 axis:2 bits:2 group_size:2 output_type:2 radix:2
Pad 7 1 1 1 c02 mode:3 pads:7! value:1
Pad 11 2 1 1 3cfe 80 3cfe? mode:3
Pad 13 2 1 1 1fffe 80 1fffe? mode:3
Pad 18 2 1 1 1fffe 80 1fffe? c0? mode:3
Pad 21 2 1 1 7ffffe 80 7ffffe? c0? mode:3
Pad 23 2 1 1 fffffe 80 fffffe? c0? mode:3
Pad 24 2 1 1 1fffffe 80 1fffffe? c0? mode:3
Pad 25 2 1 1 7fffffe 80 7fffffe? c0? mode:3
Pow 7 2 1 1 c02 c02
Pow 12 2 1 1 cc2 3cfe
Pow 13 2 1 1 10cc2 3cfe
Pow 15 2 1 1 10cc2 13cfe
QLinearConv 10 8 1 1 c 2 c c 2 c 2 c 40? auto_pad:3 dilations:7 group:2 kernel_shape:7 pads:7 strides:7
QLinearMatMul 10 8 1 1 c 2 c c 2 c 2 c
QLinearMatMul 21 8 1 1 1e000c 10402 1e000c 1e000c 10402 1e000c 10402 1e000c
QuantizeLinear 10 2 1 1 42 2 c?
QuantizeLinear 13 2 1 1 42 2 c? axis:2
QuantizeLinear 19 2 1 1 10442 10442 1e000c? axis:2 saturate:2
QuantizeLinear 21 2 1 1 10442 10442 7e003c? axis:2 block_size:2 output_dtype:2 saturate:2
QuantizeLinear 23 2 1 1 10442 10442 fe003c? axis:2 block_size:2 output_dtype:2 precision:2 saturate:2
QuantizeLinear 24 2 1 1 10442 1010442 fe003c? axis:2 block_size:2 output_dtype:2 precision:2 saturate:2
QuantizeLinear 25 2 1 1 10442 1010442 6fe003c? axis:2 block_size:2 output_dtype:2 precision:2 saturate:2
QuantizeLinear 28 2 1 1 10442 1010442 1efe003c? axis:2 block_size:2 output_dtype:2 precision:2 saturate:2
RMSNormalization 23 2 1 1 10c02 10c02 axis:2 epsilon:1 stash_type:2
RNN 7 3 0 2 c02 c02 c02 c02? 40? c02? activation_alpha:6 activation_beta:6 activations:8 clip:1 direction:3 hidden_size:2
RNN 14 3 0 2 c02 c02 c02 c02? 40? c02? activation_alpha:6 activation_beta:6 activations:8 clip:1 direction:3 hidden_size:2 layout:2
RNN 22 3 0 2 10c02 10c02 10c02 10c02? 40? 10c02? activation_alpha:6 activation_beta:6 activations:8 clip:1 direction:3 hidden_size:2 layout:2
RandomNormal 7 0 1 1 dtype:2 mean:1 scale:1 seed:1 shape:7!
RandomNormalLike 7 1 1 1 fffe dtype:2 mean:1 scale:1 seed:1
RandomNormalLike 22 1 1 1 1fffe dtype:2 mean:1 scale:1 seed:1
RandomUniform 7 0 1 1 dtype:2 high:1 low:1 seed:1 shape:7!
RandomUniformLike 7 1 1 1 fffe dtype:2 high:1 low:1 seed:1
RandomUniformLike 22 1 1 1 1fffe dtype:2 high:1 low:1 seed:1
Range 11 3 1 1 8e2 8e2 8e2
Range 27 3 1 1 10ce2 10ce2 10ce2 stash_type:2
Reciprocal 7 1 1 1 c02
Reciprocal 13 1 1 1 10c02
ReduceL1 7 1 1 1 3cc2 axes:7 keepdims:2
ReduceL1 13 1 1 1 13cc2 axes:7 keepdims:2
ReduceL1 18 1 1 1 13cc2 80? keepdims:2 noop_with_empty_axes:2
ReduceL2 7 1 1 1 3cc2 axes:7 keepdims:2
ReduceL2 13 1 1 1 13cc2 axes:7 keepdims:2
ReduceL2 18 1 1 1 13cc2 80? keepdims:2 noop_with_empty_axes:2
ReduceLogSum 7 1 1 1 3cc2 axes:7 keepdims:2
ReduceLogSum 13 1 1 1 13cc2 axes:7 keepdims:2
ReduceLogSum 18 1 1 1 13cc2 80? keepdims:2 noop_with_empty_axes:2
ReduceLogSum 28 1 1 1 10c02 80? keepdims:2 noop_with_empty_axes:2
ReduceLogSumExp 7 1 1 1 3cc2 axes:7 keepdims:2
ReduceLogSumExp 13 1 1 1 13cc2 axes:7 keepdims:2
ReduceLogSumExp 18 1 1 1 13cc2 80? keepdims:2 noop_with_empty_axes:2
ReduceLogSumExp 28 1 1 1 10c02 80? keepdims:2 noop_with_empty_axes:2
ReduceMax 7 1 1 1 3cc2 axes:7 keepdims:2
ReduceMax 12 1 1 1 3cce axes:7 keepdims:2
ReduceMax 13 1 1 1 13cce axes:7 keepdims:2
ReduceMax 18 1 1 1 13cce 80? keepdims:2 noop_with_empty_axes:2
ReduceMax 20 1 1 1 13ece 80? keepdims:2 noop_with_empty_axes:2
ReduceMean 7 1 1 1 3cc2 axes:7 keepdims:2
ReduceMean 13 1 1 1 13cc2 axes:7 keepdims:2
ReduceMean 18 1 1 1 13cc2 80? keepdims:2 noop_with_empty_axes:2
ReduceMin 7 1 1 1 3cc2 axes:7 keepdims:2
ReduceMin 12 1 1 1 3cce axes:7 keepdims:2
ReduceMin 13 1 1 1 13cce axes:7 keepdims:2
ReduceMin 18 1 1 1 13cce 80? keepdims:2 noop_with_empty_axes:2
ReduceMin 20 1 1 1 13ece 80? keepdims:2 noop_with_empty_axes:2
ReduceProd 7 1 1 1 3cc2 axes:7 keepdims:2
ReduceProd 13 1 1 1 13cc2 axes:7 keepdims:2
ReduceProd 18 1 1 1 13cc2 80? keepdims:2 noop_with_empty_axes:2
ReduceSum 7 1 1 1 3cc2 axes:7 keepdims:2
ReduceSum 13 1 1 1 13cc2 80? keepdims:2 noop_with_empty_axes:2
ReduceSumSquare 7 1 1 1 3cc2 axes:7 keepdims:2
ReduceSumSquare 13 1 1 1 13cc2 axes:7 keepdims:2
ReduceSumSquare 18 1 1 1 13cc2 80? keepdims:2 noop_with_empty_axes:2
RegexFullMatch 20 1 1 1 100 pattern:3
Relu 7 1 1 1 c02
Relu 13 1 1 1 10c02
Relu 14 1 1 1 10cea
Reshape 7 2 1 1 fffe 80
Reshape 13 2 1 1 1fffe 80
Reshape 14 2 1 1 1fffe 80 allowzero:2
Reshape 19 2 1 1 1ffffe 80 allowzero:2
Reshape 21 2 1 1 7ffffe 80 allowzero:2
Reshape 23 2 1 1 fffffe 80 allowzero:2
Reshape 24 2 1 1 1fffffe 80 allowzero:2
Reshape 25 2 1 1 7fffffe 80 allowzero:2
Resize 10 2 1 1 fffe 2 mode:3
Resize 11 3 1 1 fffe c02 2 80? coordinate_transformation_mode:3 cubic_coeff_a:1 exclude_outside:2 extrapolation_value:1 mode:3 nearest_mode:3
Resize 13 1 1 1 1fffe c02? 2? 80? coordinate_transformation_mode:3 cubic_coeff_a:1 exclude_outside:2 extrapolation_value:1 mode:3 nearest_mode:3
Resize 18 1 1 1 1fffe c02? 2? 80? antialias:2 axes:7 coordinate_transformation_mode:3 cubic_coeff_a:1 exclude_outside:2 extrapolation_value:1 keep_aspect_ratio_policy:3 mode:3 nearest_mode:3
ReverseSequence 10 2 1 1 fffe 80 batch_axis:2 time_axis:2
ReverseSequence 28 2 1 1 1fffe 80 batch_axis:2 time_axis:2
RoiAlign 10 3 1 1 c02 c02 80 mode:3 output_height:2 output_width:2 sampling_ratio:2 spatial_scale:1
RoiAlign 16 3 1 1 c02 c02 80 coordinate_transformation_mode:3 mode:3 output_height:2 output_width:2 sampling_ratio:2 spatial_scale:1
RoiAlign 22 3 1 1 10c02 10c02 80 coordinate_transformation_mode:3 mode:3 output_height:2 output_width:2 sampling_ratio:2 spatial_scale:1
RotaryEmbedding 23 3 1 1 10402 10402 10402 80? interleaved:2 num_heads:2 rotary_embedding_dim:2
Round 11 1 1 1 c02
Round 22 1 1 1 10c02
STFT 17 2 1 1 10c02 c0 10c02? c0? onesided:2
Scan 8 2 1 2147483647 80? fffe* body:5! directions:7 num_scan_inputs:2!
Scan 9 1 1 2147483647 fffe* body:5! num_scan_inputs:2! scan_input_axes:7 scan_input_directions:7 scan_output_axes:7 scan_output_directions:7
Scan 16 1 1 2147483647 1fffe* body:5! num_scan_inputs:2! scan_input_axes:7 scan_input_directions:7 scan_output_axes:7 scan_output_directions:7
Scan 19 1 1 2147483647 1ffffe* body:5! num_scan_inputs:2! scan_input_axes:7 scan_input_directions:7 scan_output_axes:7 scan_output_directions:7
Scan 21 1 1 2147483647 7ffffe* body:5! num_scan_inputs:2! scan_input_axes:7 scan_input_directions:7 scan_output_axes:7 scan_output_directions:7
Scan 23 1 1 2147483647 fffffe* body:5! num_scan_inputs:2! scan_input_axes:7 scan_input_directions:7 scan_output_axes:7 scan_output_directions:7
Scan 24 1 1 2147483647 1fffffe* body:5! num_scan_inputs:2! scan_input_axes:7 scan_input_directions:7 scan_output_axes:7 scan_output_directions:7
Scan 25 1 1 2147483647 7fffffe* body:5! num_scan_inputs:2! scan_input_axes:7 scan_input_directions:7 scan_output_axes:7 scan_output_directions:7
Scatter 9 3 1 1 fffe c0 fffe axis:2
Scatter 11 deprecated
ScatterElements 11 3 1 1 fffe c0 fffe axis:2
ScatterElements 13 3 1 1 1fffe c0 1fffe axis:2
ScatterElements 16 3 1 1 1fffe c0 1fffe axis:2 reduction:3
ScatterND 11 3 1 1 fffe 80 fffe
ScatterND 13 3 1 1 1fffe 80 1fffe
ScatterND 16 3 1 1 1fffe 80 1fffe reduction:3
ScatterND 29 3 1 1 1fffe c0 1fffe reduction:3
Selu 7 1 1 1 c02 alpha:1 gamma:1
Selu 22 1 1 1 10c02 alpha:1 gamma:1
SequenceAt 11 2 1 1 fffe c0
SequenceConstruct 11 1 1 1 fffe*
SequenceEmpty 11 0 1 1 dtype:2
SequenceErase 11 1 1 1 fffe c0?
SequenceInsert 11 2 1 1 fffe fffe c0?
SequenceLength 11 1 1 1 fffe
SequenceMap 17 1 1 2147483647 fffe fffe* body:5!
Shape 7 1 1 1 fffe
Shape 13 1 1 1 1fffe
Shape 15 1 1 1 1fffe end:2 start:2
Shape 19 1 1 1 1ffffe end:2 start:2
Shape 21 1 1 1 7ffffe end:2 start:2
Shape 23 1 1 1 fffffe end:2 start:2
Shape 24 1 1 1 1fffffe end:2 start:2
Shape 25 1 1 1 7fffffe end:2 start:2
Shrink 9 1 1 1 3cfe bias:1 lambd:1
Sigmoid 7 1 1 1 c02
Sigmoid 13 1 1 1 10c02
Sign 9 1 1 1 3cfe
Sign 13 1 1 1 13cfe
Sin 7 1 1 1 c02
Sin 22 1 1 1 10c02
Sinh 9 1 1 1 c02
Sinh 22 1 1 1 10c02
Size 7 1 1 1 fffe
Size 13 1 1 1 1fffe
Size 19 1 1 1 1ffffe
Size 21 1 1 1 7ffffe
Size 23 1 1 1 fffffe
Size 24 1 1 1 1fffffe
Size 25 1 1 1 7fffffe
Slice 7 1 1 1 fffe axes:7 ends:7! starts:7!
Slice 10 3 1 1 fffe c0 c0 c0? c0?
Slice 13 3 1 1 1fffe c0 c0 c0? c0?
Softmax 7 1 1 1 c02 axis:2
Softmax 13 1 1 1 10c02 axis:2
SoftmaxCrossEntropyLoss 12 2 1 2 c02 c0 c02? ignore_index:2 reduction:3
SoftmaxCrossEntropyLoss 13 2 1 2 10c02 c0 10c02? ignore_index:2 reduction:3
Softplus 7 1 1 1 c02
Softplus 22 1 1 1 10c02
Softsign 7 1 1 1 c02
Softsign 22 1 1 1 10c02
SpaceToDepth 7 1 1 1 fffe blocksize:2!
SpaceToDepth 13 1 1 1 1fffe blocksize:2!
SpaceToDepth 28 1 1 1 1fffe blocksize:2! mode:3
Split 7 1 1 2147483647 fffe axis:2 split:7
Split 13 1 1 2147483647 1fffe 80? axis:2
Split 18 1 1 2147483647 1fffe 80? axis:2 num_outputs:2
SplitToSequence 11 1 1 1 fffe c0? axis:2 keepdims:2
SplitToSequence 24 1 1 1 1fffe c0? axis:2 keepdims:2
Sqrt 7 1 1 1 c02
Sqrt 13 1 1 1 10c02
Squeeze 7 1 1 1 fffe axes:7
Squeeze 13 1 1 1 1fffe 80?
Squeeze 21 1 1 1 7ffffe 80?
Squeeze 23 1 1 1 fffffe 80?
Squeeze 24 1 1 1 1fffffe 80?
Squeeze 25 1 1 1 7fffffe 80?
StringConcat 20 2 1 1 100 100
StringNormalizer 10 1 1 1 100 case_change_action:3 is_case_sensitive:2 locale:3 stopwords:8
StringSplit 20 1 2 2 100 delimiter:3 maxsplit:2
Sub 7 2 1 1 3cc2 3cc2
Sub 13 2 1 1 13cc2 13cc2
Sub 14 2 1 1 13cfe 13cfe
Sum 7 1 1 1 c02*
Sum 13 1 1 1 10c02*
SwiGLU 28 2 1 1 10c02 10c02 alpha:1
Swish 24 1 1 1 10c02 alpha:1
Tan 7 1 1 1 c02
Tan 22 1 1 1 10c02
Tanh 7 1 1 1 c02
Tanh 13 1 1 1 10c02
TensorScatter 24 2 1 1 1fffffe 1fffffe 80? axis:2 mode:3
TfIdfVectorizer 9 1 1 1 1c0 max_gram_length:2! max_skip_count:2! min_gram_length:2! mode:3! ngram_counts:7! ngram_indexes:7! pool_int64s:7 pool_strings:8 weights:6
ThresholdedRelu 10 1 1 1 c02 alpha:1
ThresholdedRelu 22 1 1 1 10c02 alpha:1
Tile 7 2 1 1 fffe 80
Tile 13 2 1 1 1fffe 80
TopK 7 1 2 2 c02 axis:2 k:2!
TopK 10 2 2 2 c02 80 axis:2
TopK 11 2 2 2 3cfe 80 axis:2 largest:2 sorted:2
TopK 24 2 2 2 13cfe 80 axis:2 largest:2 sorted:2
Transpose 7 1 1 1 fffe perm:7
Transpose 13 1 1 1 1fffe perm:7
Transpose 21 1 1 1 7ffffe perm:7
Transpose 23 1 1 1 fffffe perm:7
Transpose 24 1 1 1 1fffffe perm:7
Transpose 25 1 1 1 7fffffe perm:7
Trilu 14 1 1 1 1fffe 80? upper:2
Unique 11 1 1 4 fffe axis:2 sorted:2
Unique 28 1 1 4 1fffe axis:2 sorted:2
Unpack 29 2 1 1 1004 80 axis:2 bits:2 group_size:2 radix:2
Unsqueeze 7 1 1 1 fffe axes:7!
Unsqueeze 13 2 1 1 1fffe 80
Unsqueeze 21 2 1 1 7ffffe 80
Unsqueeze 23 2 1 1 fffffe 80
Unsqueeze 24 2 1 1 1fffffe 80
Unsqueeze 25 2 1 1 7fffffe 80
Upsample 7 1 1 1 fffe mode:3 scales:6!
Upsample 9 2 1 1 fffe 2 mode:3
Upsample 10 deprecated
Where 9 3 1 1 200 fffe fffe
Where 16 3 1 1 200 1fffe 1fffe
Xor 7 2 1 1 200 200
)"
