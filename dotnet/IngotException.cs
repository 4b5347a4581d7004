using System;

namespace Ingot
{
    /// <summary>The kinds of failure. Later releases may add more.</summary>
    public enum Status { Ok, Invalid, Unsupported, File, Device, Memory, Cancelled, Internal }

    /// <summary>A failure in the native library, with its message.</summary>
    public sealed class IngotException : Exception
    {
        internal IngotException(Status status, string message) : base(message) { Status = status; }

        public Status Status { get; }
    }
}
