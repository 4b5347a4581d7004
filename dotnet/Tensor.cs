using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.InteropServices;

namespace Ingot
{
    /// <summary>Numbered as ONNX numbers them. Those with no name here, such as FP8, are held as bytes.</summary>
    public enum DataType
    {
        Float32 = 1, UInt8, Int8, UInt16, Int16, Int32, Int64, Bool = 9, Float16, Float64, UInt32, UInt64, BFloat16 = 16
    }

    /// <summary>A managed array and its shape. It holds nothing native, so it needs no disposing.</summary>
    public sealed class Tensor
    {
        // An element type stands for the first entry that has it.
        private static readonly KeyValuePair<DataType, Type>[] ElementTypes =
        {
            Holds<float>(DataType.Float32), Holds<double>(DataType.Float64), Holds<bool>(DataType.Bool),
            Holds<byte>(DataType.UInt8), Holds<ushort>(DataType.UInt16), Holds<uint>(DataType.UInt32),
            Holds<ulong>(DataType.UInt64), Holds<sbyte>(DataType.Int8), Holds<short>(DataType.Int16),
            Holds<int>(DataType.Int32), Holds<long>(DataType.Int64),
            Holds<ushort>(DataType.Float16), Holds<ushort>(DataType.BFloat16),
        };

        private readonly long[] shape;

        /// <summary>Uses an array of any rank in place, with its own type and shape.</summary>
        public Tensor(Array data) : this(data, ShapeOf(data)) { }

        /// <summary>Uses an array in place, in row-major order. An empty shape makes a scalar.</summary>
        public Tensor(Array data, params long[] shape) : this(TypeOf(data), data, shape) { }

        /// <summary>Takes an array's bytes as another type: Float16 from ushort[], for instance.</summary>
        public Tensor(DataType type, Array data, params long[] shape)
        {
            TypeOf(data);
            Type = type;
            Data = data;
            this.shape = (long[])(shape ?? throw new ArgumentNullException(nameof(shape))).Clone();
        }

        public DataType Type { get; }
        public IReadOnlyList<long> Shape => Array.AsReadOnly(shape);
        public Array Data { get; }

        /// <summary>The elements, not copied. An output's array always has one dimension.</summary>
        public T[] Values<T>() =>
            Data.GetType() == typeof(T[])
                ? (T[])Data
                : throw new InvalidCastException($"The tensor holds {Data.GetType().Name}, not {typeof(T[]).Name}.");

        /// <summary>A native view of the array, which the caller has pinned at this address.</summary>
        internal TensorHandle Wrap(IntPtr address)
        {
            Native.Check(Native.ingot_tensor_wrap(Type, shape, (IntPtr)shape.Length, address, out TensorHandle view));
            long needed = (long)Native.ingot_tensor_bytes(view);
            long held = Data.LongLength * SizeOf(Data.GetType().GetElementType());
            if (needed == held) return view;
            view.Dispose();
            string sizes = string.Join(", ", shape);
            throw new ArgumentException($"{Type}[{sizes}] needs {needed} bytes, but the array has {held}.");
        }

        internal static unsafe Tensor CopyOf(TensorHandle source)
        {
            DataType type = Native.ingot_tensor_dtype(source);
            Type element = ElementTypes.FirstOrDefault(entry => entry.Key == type).Value ?? typeof(byte);
            long bytes = (long)Native.ingot_tensor_bytes(source);
            Array data = Array.CreateInstance(element, bytes / SizeOf(element));
            GCHandle pin = GCHandle.Alloc(data, GCHandleType.Pinned);
            Buffer.MemoryCopy((void*)Native.ingot_tensor_data(source), (void*)pin.AddrOfPinnedObject(), bytes, bytes);
            pin.Free();
            long[] shape = Native.ReadShape(Native.ingot_tensor_shape(source), Native.ingot_tensor_rank(source));
            return new Tensor(type, data, shape);
        }

        private static KeyValuePair<DataType, Type> Holds<T>(DataType type) =>
            new KeyValuePair<DataType, Type>(type, typeof(T));

        // Marshalled, a bool would take four bytes.
        private static int SizeOf(Type element) => element == typeof(bool) ? 1 : Marshal.SizeOf(element);

        private static DataType TypeOf(Array data)
        {
            Type element = (data ?? throw new ArgumentNullException(nameof(data))).GetType().GetElementType();
            foreach (var entry in ElementTypes)
            {
                if (entry.Value == element) return entry.Key;
            }
            throw new ArgumentException($"A tensor cannot hold {element.Name}.", nameof(data));
        }

        private static long[] ShapeOf(Array data) =>
            data == null ? null : Enumerable.Range(0, data.Rank).Select(axis => data.GetLongLength(axis)).ToArray();
    }
}
