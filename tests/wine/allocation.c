/* A stand-in for the one call of Windows that Qdrant Edge needs and Wine 10 lacks.
 *
 * Edge reserves room for its log with FileAllocationInfo, and then sets the file's length. Here the
 * reservation succeeds and reserves nothing. */

#include <windows.h>

static BOOL WINAPI set_information(HANDLE file, FILE_INFO_BY_HANDLE_CLASS kind, void *value,
                                   DWORD size) {
    return kind == FileAllocationInfo || SetFileInformationByHandle(file, kind, value, size);
}

/* Have a loaded module call the stand-in, by changing its table of imports. */
__declspec(dllexport) void stand_in(char *module) {
    IMAGE_NT_HEADERS *headers = (void *)(module + ((IMAGE_DOS_HEADER *)module)->e_lfanew);
    IMAGE_DATA_DIRECTORY table = headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IAT];
    void *real = GetProcAddress(GetModuleHandleA("kernel32"), "SetFileInformationByHandle");
    void **imports = (void *)(module + table.VirtualAddress);
    DWORD protection;
    VirtualProtect(imports, table.Size, PAGE_READWRITE, &protection);
    for (size_t at = 0; at < table.Size / sizeof *imports; at++)
        if (imports[at] == real) imports[at] = set_information;
    VirtualProtect(imports, table.Size, protection, &protection);
}
