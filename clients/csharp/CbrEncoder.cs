// Encodes a query for a case base that `cbr export -o x.onnx` wrote. docs/shipping.md describes the
// model. In Unity, JSON comes from the package com.unity.nuget.newtonsoft-json.
using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Text;
using System.Text.RegularExpressions;
using Newtonsoft.Json;
using Newtonsoft.Json.Linq;

public sealed class CbrEncoder
{
    static readonly CultureInfo Plain = CultureInfo.InvariantCulture;
    public readonly JObject About;
    readonly Dictionary<JToken, List<string>> labels = new Dictionary<JToken, List<string>>();

    /// <summary>From the text of x.onnx.json.</summary>
    public CbrEncoder(string metadata)
    {
        About = Parse(metadata);
        if ((int?)About["format"] != 1) throw new ArgumentException("This client reads cbr's format 1.");
        foreach (var each in About["features"].Where(x => x["categories"] != null))
            labels[each] = each["categories"].Select(x => Label(x, each)).ToList();
        labels[About] = About["solutions"].Select(x => Label(x, About)).ToList();
    }

    /// <summary>Unlike JObject.Parse, it leaves text that looks like a date as it is.</summary>
    public static JObject Parse(string json) => JsonConvert.DeserializeObject<JObject>(
        json, new JsonSerializerSettings { DateParseHandling = DateParseHandling.None });

    /// <summary>The input "query". Fields that are no feature of the model are passed over.</summary>
    public float[] Query(JObject record)
    {
        var row = Enumerable.Repeat(float.NaN, (int)About["columns"]).ToArray();
        foreach (var feature in About["features"])
        {
            var name = (string)feature["name"];
            var value = IsNull(record[name]) ? name.Split('.').Aggregate((JToken)record, Part) : record[name];
            if (IsNull(value)) continue;
            try { Columns(feature, value).CopyTo(row, (int)feature["at"]); }
            catch (Exception error) when (error is ArgumentException || error is FormatException || error is InvalidCastException)
            {
                throw new ArgumentException($"{name} is {value.ToString(Formatting.None)}: {error.Message}", error);
            }
        }
        return row;
    }

    /// <summary>The input "legal".</summary>
    public float[] Legal(IEnumerable<JToken> among)
    {
        var allowed = new HashSet<string>(among.Select(x => Label(x, About)));
        return labels[About].Select(x => allowed.Contains(x) ? 1f : 0f).ToArray();
    }

    static bool IsNull(JToken value) => value == null || value.Type == JTokenType.Null;

    static float Number(JToken value) =>
        IsNull(value) || value.Type == JTokenType.Boolean ? throw new ArgumentException("not a number") : (float)value;

    static JToken Part(JToken holder, string name) =>
        holder is JArray && int.TryParse(name, out var at) ? holder.ElementAtOrDefault(at) : (holder as JObject)?[name];

    static string Label(JToken value, JToken rules)
    {
        if (IsNull(value)) return null;
        if (value is JArray) return $"[{string.Join(",", value.Select(x => Label(x, rules)))}]";
        if (value is JObject fields)
            return "{" + string.Join(",", fields.Properties().Where(x => !IsNull(x.Value))
                .Select(x => $"{Label(x.Name, rules)}:{Label(x.Value, rules)}").OrderBy(x => x, StringComparer.Ordinal)) + "}";
        var text = value.Type == JTokenType.Float ? ((double)value).ToString("R", Plain) : (string)value;
        if (value.Type == JTokenType.Boolean) text = text.ToLowerInvariant();
        if ((bool)rules["case_sensitive"]) return text;
        text = text.Normalize(NormalizationForm.FormKC).Trim().ToLowerInvariant().Replace('\u1e9e', '\u00df').Replace("\u00df", "ss").Replace('\u03c2', '\u03c3');
        var type = (string)rules["type"];
        if (type == "text" || type == "grid") return text;
        if (text == "yes" || type == "boolean" && text == "1") return "true";
        return text == "no" || type == "boolean" && text == "0" ? "false" : text;
    }

    int Index(JToken feature, JToken value) => labels[feature].IndexOf(Label(value, feature));

    float[] Columns(JToken feature, JToken value)
    {
        switch ((string)feature["type"])
        {
            case "numeric": return new[] { Number(value) };
            case "date":
                if (value.Type != JTokenType.Date && !Regex.IsMatch((string)value, @"^\s*\d{4}-")) throw new ArgumentException("not a date such as 2025-03-31");
                var time = value.Type == JTokenType.Date ? (DateTimeOffset)value
                    : DateTimeOffset.Parse((string)value, Plain, DateTimeStyles.AssumeUniversal);
                return new[] { (float)(time.ToUnixTimeMilliseconds() / 864e5) };
            case "position":
                var axes = value is JObject ? new JArray(value["x"], value["y"] ?? (IsNull(value["z"]) ? null : new JValue(0)), value["z"] ?? 0) : (JArray)value;
                if (axes.Count != 2 && axes.Count != 3) throw new ArgumentException("not 2 or 3 numbers");
                return axes.Select(Number).Concat(new[] { 0f }).Take(3).ToArray();
            case "tags": case "bag": return Counts(feature, value);
            case "grid": return Grid(feature, value);
            case "boolean": return new float[] { Index(feature, value) >= 0 ? Index(feature, value) : throw new ArgumentException("not true or false") };
            default: return new float[] { Index(feature, (JValue)value) };
        }
    }

    float[] Counts(JToken feature, JToken value)
    {
        var columns = new float[(int)feature["width"]];
        var tags = (string)feature["type"] == "tags";
        if (value is JObject named && !tags)
        {
            foreach (var each in named)
            {
                var at = Index(feature, each.Key) + 1;
                if (!IsNull(each.Value) && Number(each.Value) < 0) throw new ArgumentException("a count is below 0");
                columns[at] += !IsNull(each.Value) ? Number(each.Value) : at > 0 ? float.NaN : 0;
            }
            return columns;
        }
        if (value.Any(x => IsNull(x) || x is JContainer)) throw new ArgumentException("not a list of names");
        foreach (var same in ((JArray)value).GroupBy(x => Label(x, feature)))
            columns[Index(feature, same.First()) + 1] += tags ? 1 : same.Count();
        return columns;
    }

    float[] Grid(JToken feature, JToken value)
    {
        Func<JToken, JToken> split = x => (bool)feature["letters"] && x.Type == JTokenType.String && ((string)x).Length > 1
            ? new JArray(((string)x).Select(letter => letter.ToString())) : x;
        var shape = new List<int>();
        var cells = new List<JToken> { split(value) };
        while (cells.FirstOrDefault() is JArray)
        {
            shape.Add(cells[0].Count());
            if (cells.Any(x => x.Count() != shape.Last())) throw new ArgumentException("it is ragged");
            cells = cells.SelectMany(x => x.Children()).Select(split).ToList();
        }
        if (shape.Count == 0) throw new ArgumentException("not a grid");
        var columns = Enumerable.Repeat(float.NaN, (int)feature["width"]).ToArray();
        columns[0] = feature["shapes"].ToList().FindIndex(x => x.Values<int>().SequenceEqual(shape));
        for (var at = 0; columns[0] >= 0 && at < cells.Count; at++)
            if (!feature["unseen"].Values<string>().Contains(Label(cells[at], feature))) columns[at + 1] = Index(feature, cells[at]);
        return columns;
    }
}
