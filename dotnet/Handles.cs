using System;
using System.Runtime.InteropServices;

namespace Ingot
{
    /// <summary>Native handles keep what they need alive, so finalisers may run in any order.</summary>
    internal abstract class NativeHandle : SafeHandle
    {
        protected NativeHandle() : base(IntPtr.Zero, true) { }

        public override bool IsInvalid => handle == IntPtr.Zero;

        protected abstract void Destroy();

        protected override bool ReleaseHandle()
        {
            Destroy();
            return true;
        }
    }

    internal sealed class BufferHandle : NativeHandle
    {
        protected override void Destroy() => Native.ingot_buffer_destroy(handle);
    }

    internal sealed class TensorHandle : NativeHandle
    {
        public TensorHandle() { }
        public TensorHandle(IntPtr owned) { SetHandle(owned); }
        protected override void Destroy() => Native.ingot_tensor_destroy(handle);
    }

    internal sealed class NetworkHandle : NativeHandle
    {
        protected override void Destroy() => Native.ingot_network_destroy(handle);
    }

    internal sealed class OptionsHandle : NativeHandle
    {
        protected override void Destroy() => Native.ingot_options_destroy(handle);
    }

    internal sealed class EngineHandle : NativeHandle
    {
        protected override void Destroy() => Native.ingot_engine_destroy(handle);
    }

    internal sealed class ContextHandle : NativeHandle
    {
        protected override void Destroy() => Native.ingot_context_destroy(handle);
    }
}
